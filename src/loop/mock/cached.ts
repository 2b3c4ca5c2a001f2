import type { PriceList } from "../../api/prices.js";
import type { Send } from "../../api/wire.js";
import { type Clock, VirtualClock } from "../../base/clock.js";
import { getOrAdd } from "../../base/lists.js";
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
/** This many of a set-up's replies come through the SDK. That covers a small scenario, and a large one is too slow. */
const SDK_REPLIES = 16;

function failuresIn({ results }: NextTurn): string {
  return results.reduce((text, { isError, content }, index) => (isError ? `${text}${index} ${content}\n` : text), "");
}

/**
 * The fast path, for the virtual clock. The mock's reply depends only on which calls failed. So each distinct reply is
 * made once, and is played again with each trial's own latencies.
 */
export function cachedMock(setup: Setup, prices: PriceList): (clock: Clock, draws: Draws, pacing?: Pacing) => Model {
  const { scenario } = setup;
  const plain = { ...setup, scenario: { ...scenario, mock: undefined } };
  const root: Branches = new Map();
  const senders = new Map<Pacing | undefined, Promise<Send>>();
  const idleClock = new VirtualClock();
  const startDirect = directMock(plain, prices);
  let [replies, cacheSize] = [0, 0];

  /** Answers the last of a conversation's turns. Each model first catches up on the turns that it has not seen. */
  const replier = (turns: readonly NextTurn[], pacing: Pacing | undefined): (() => Promise<TimedReply>) => {
    const direct = startDirect(pacing);
    let sdk: Model | undefined;
    let [told, sent] = [0, 0];
    return async () => {
      let reply: TimedReply | undefined;
      if (replies++ >= SDK_REPLIES) while (told < turns.length) reply = direct(turns[told++] as NextTurn);
      if (reply) return reply;
      const connect = (): Promise<Send> => connectToMock(plain, idleClock, { seed: 0, isInstant: true, pacing });
      sdk ??= sdkModel(plain, { send: await getOrAdd(senders, pacing, connect), prices, clock: idleClock });
      do reply = await sdk(turns[sent++] as NextTurn);
      while (sent < turns.length);
      return reply;
    };
  };

  return (clock, draws, given) => {
    const pacing = pacingInTrial(scenario, draws, given);
    const turns: NextTurn[] = [];
    let newReply: ReturnType<typeof replier> | undefined;
    let branches = root;
    return async (turn, onCall) => {
      const round = turns.push(turn) - 1;
      const key = round ? failuresIn(turn) : `${turn.parallelOff} ${!pacing}`;
      let branch = branches.get(key);
      if (!branch) {
        newReply ??= replier(turns, pacing);
        branch = { reply: await newReply(), next: new Map() };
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
