import type { PriceList } from "../../api/prices.js";
import { type Clock, VirtualClock } from "../../base/clock.js";
import type { Pacing } from "../../mock/pacing.js";
import { type Draws, pacingInTrial, stageTimes } from "../../mock/timing.js";
import type { Setup } from "../../scenario/setup.js";
import { type Model, type NextTurn, play, type TimedReply } from "../loop.js";
import { directMock } from "./direct.js";
import { connectToMock, sdkModel } from "./model.js";

/** The replies that have followed one point in a conversation, by the results that led to them. */
type Branches = Map<string, { reply: TimedReply; next: Branches }>;

/** Limits the memory of one set-up's cache, counted in replies and calls. */
const MAX_CACHE_SIZE = 30_000;
/** The SDK sends the whole history with each request, which is too slow for more calls than this. */
const MAX_CALLS_THROUGH_SDK = 16;

function failuresIn({ results }: NextTurn): string {
  return results.reduce((text, { isError, content }, index) => (isError ? `${text}${index} ${content}\n` : text), "");
}

/** Starts a conversation whose replies take no time. */
type InstantMock = (pacing: Pacing | undefined) => Promise<(turn: NextTurn) => TimedReply | Promise<TimedReply>>;

/** A small scenario goes through the SDK, unless its tools fail at random and so lead to many conversations. */
function instantMock(setup: Setup, prices: PriceList): InstantMock {
  const { tools, calls } = setup.scenario;
  if (Math.max(tools.length, calls.length) > MAX_CALLS_THROUGH_SDK || tools.some(({ fails }) => fails)) {
    const start = directMock(setup, prices);
    return async (pacing) => start(pacing);
  }
  const clock = new VirtualClock();
  return async (pacing) => {
    const send = await connectToMock(setup, clock, { seed: 0, isInstant: true, pacing });
    return sdkModel(setup, { send, prices, clock });
  };
}

/**
 * The fast path, for the virtual clock. The mock's reply depends only on which calls failed. So each distinct reply is
 * made once, and is played again with each trial's own latencies.
 */
export function cachedMock(setup: Setup, prices: PriceList): (clock: Clock, draws: Draws, pacing?: Pacing) => Model {
  const { scenario } = setup;
  const start = instantMock({ ...setup, scenario: { ...scenario, mock: undefined } }, prices);
  const root: Branches = new Map();
  let cacheSize = 0;

  return (clock, draws, given) => {
    const pacing = pacingInTrial(scenario, draws, given);
    /** The turns that the cache answered, on which the mock must catch up before it can give a new reply. */
    const unseen: NextTurn[] = [];
    let mock: Awaited<ReturnType<InstantMock>> | undefined;
    let branches = root;
    let round = -1;
    return async (turn, onCall) => {
      round++;
      const key = round ? failuresIn(turn) : `${turn.parallelOff} ${!pacing}`;
      let branch = branches.get(key);
      if (branch) unseen.push(turn);
      else {
        mock ??= await start(pacing);
        for (const earlier of unseen.splice(0)) await mock(earlier);
        branch = { reply: await mock(turn), next: new Map() };
        cacheSize += 1 + branch.reply.calls.length;
        if (cacheSize <= MAX_CACHE_SIZE) branches.set(key, branch);
      }
      branches = branch.next;
      const { reply } = branch;
      if (reply.stop === "rejected") return reply;
      const times = stageTimes(scenario, draws, round, reply.calls.length);
      const readyAfterMs = times.slice(1, reply.readyAfterMs.length + 1);
      return play({ ...reply, readyAfterMs, durationMs: times.at(-1) ?? 0 }, clock, onCall);
    };
  };
}
