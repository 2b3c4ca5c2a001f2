import { WIRES } from "../../api/index.js";
import type { PriceList } from "../../api/prices.js";
import type { Send } from "../../api/wire.js";
import { type Clock, VirtualClock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { DUMMY_KEY } from "../../gateway/environment.js";
import { Gateway } from "../../gateway/gateway.js";
import { MockBackend, type MockOptions } from "../../gateway/mock-backend.js";
import { fetchFrom, mswHandlers } from "../../gateway/msw.js";
import { batchesInTrial, type Draws, stageTimes } from "../../mock/model.js";
import type { Setup } from "../../scenario/matrix.js";
import {
  EMPTY_HISTORY,
  type ExchangeOptions,
  exchange,
  type LoopHistory,
  nextRequest,
  rejectedReply,
} from "../exchange.js";
import { type Model, type NextTurn, play, type TimedReply } from "../loop.js";

function connectToMock({ scenario, api }: Setup, clock: Clock, options: MockOptions): Promise<Send> {
  const gateway = new Gateway(new MockBackend(scenario, clock, options), clock);
  const { client, provider } = WIRES[api];
  const fetch = fetchFrom(mswHandlers(() => gateway));
  return client.connect({ baseUrl: `http://mock.invalid${provider.basePath}`, dummyKey: DUMMY_KEY, fetch });
}

async function ask(
  setup: Setup,
  parallelOff: boolean,
  soFar: LoopHistory,
  turn: NextTurn,
  options: ExchangeOptions,
): Promise<{ answer: TimedReply; transcript: LoopHistory }> {
  try {
    return await exchange(setup, nextRequest(setup, parallelOff, soFar, turn), options);
  } catch (error) {
    if ((error as { status?: number }).status === undefined) throw error;
    return { answer: rejectedReply(messageOf(error)), transcript: soFar };
  }
}

/** A conversation through the SDK, with the requests that it sends and the clock that it is timed on. */
export function sdkModel(setup: Setup, parallelOff: boolean, options: ExchangeOptions): Model {
  let soFar = EMPTY_HISTORY;
  return async (turn, onCall) => {
    const { answer, transcript } = await ask(setup, parallelOff, soFar, turn, { ...options, onCall });
    soFar = transcript;
    return answer;
  };
}

/** The plain path: every request goes through the SDK and msw to the mock, which takes its time on the clock. */
export async function mockModel(
  setup: Setup,
  parallelOff: boolean,
  prices: PriceList,
  clock: Clock,
  draws: Draws,
): Promise<Model> {
  return sdkModel(setup, parallelOff, { send: await connectToMock(setup, clock, draws), prices, clock });
}

interface Branch {
  answer: TimedReply;
  transcript: LoopHistory;
  next: Map<string, Branch>;
}

/** Bounds the memory of one set-up's remembered conversations, counted in calls and history entries. */
const MAX_CACHE_SIZE = 300_000;

/**
 * The quick path, for the virtual clock. What the mock says depends only on which calls failed, so each distinct
 * request goes through the SDK once, and its answer is played again with each trial's own latencies.
 */
export class CachedMock {
  private readonly first = new Map<string, Branch>();
  private readonly senders = new Map<boolean, Promise<Send>>();
  private readonly idleClock = new VirtualClock();
  private cached = 0;

  constructor(
    private readonly setup: Setup,
    private readonly prices: PriceList,
  ) {}

  model(parallelOff: boolean, clock: Clock, draws: Draws): Model {
    const { scenario } = this.setup;
    const batches = batchesInTrial(scenario, draws);
    let at: Branch | undefined;
    let round = 0;
    return async (turn, onCall) => {
      const branches = at?.next ?? this.first;
      const label = at
        ? turn.results.map((result) => (result.isError ? result.content : "")).join("\n")
        : `${parallelOff} ${batches}`;
      at = branches.get(label) ?? (await this.grow(branches, label, parallelOff, batches, at?.transcript, turn));
      const { answer } = at;
      if (answer.stop === "rejected") return answer;
      const times = stageTimes(scenario, draws, round++, answer.calls.length);
      const readyAfterMs = times.slice(1, answer.readyAfterMs.length + 1);
      return play({ ...answer, readyAfterMs, durationMs: times.at(-1) ?? 0 }, clock, onCall);
    };
  }

  private async grow(
    branches: Map<string, Branch>,
    label: string,
    parallelOff: boolean,
    batches: boolean,
    soFar: LoopHistory | undefined,
    turn: NextTurn,
  ): Promise<Branch> {
    const { setup, prices, idleClock: clock } = this;
    const certain = (): Setup => ({ ...setup, scenario: { ...setup.scenario, mock: { batch: Number(batches) } } });
    const sender = this.senders.get(batches) ?? connectToMock(certain(), clock, { seed: 0, isInstant: true });
    this.senders.set(batches, sender);
    const { answer, transcript } = await ask(setup, parallelOff, soFar ?? EMPTY_HISTORY, turn, {
      send: await sender,
      prices,
      clock,
    });
    const branch = { answer, transcript, next: new Map() };
    // A call weighs about as much as twenty entries of a history, which only point to what other branches hold.
    this.cached += 20 * (answer.calls.length + 1) + transcript.history.length / 20;
    if (this.cached <= MAX_CACHE_SIZE) branches.set(label, branch);
    return branch;
  }
}
