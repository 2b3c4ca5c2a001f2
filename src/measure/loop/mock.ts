import { DUMMY_KEY } from "../../api/environment.js";
import { WIRES } from "../../api/index.js";
import type { PriceList } from "../../api/prices.js";
import { overflowRejection } from "../../api/rejections.js";
import { ResponseReader, withOutputLimit } from "../../api/response.js";
import { nextSignature } from "../../api/signature.js";
import { InputCounter } from "../../api/tokens.js";
import type { Send, ToolChoice, Turn } from "../../api/wire.js";
import { type Clock, VirtualClock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { AnyJson } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { answerFetch } from "../../gateway/backend.js";
import { Gateway } from "../../gateway/gateway.js";
import { MockBackend, type MockOptions } from "../../gateway/mock-backend.js";
import { decide } from "../../mock/model.js";
import { type Draws, isAloneInTrial, stageTimes } from "../../mock/pacing.js";
import { advance, positionIn } from "../../mock/position.js";
import { scriptOf } from "../../scenario/scripts.js";
import type { Setup } from "../../scenario/setup.js";
import { lacksParallelSwitch } from "../../trace/run.js";
import { ARM_KINDS, styleOf } from "../../trace/strategies.js";
import type { RunContext, RunTrial } from "../trials.js";
import { converseEach } from "./converse.js";
import {
  asReceived,
  EMPTY_HISTORY,
  type ExchangeOptions,
  exchange,
  nextRequest,
  rejectedReply,
  timedReply,
} from "./exchange.js";
import { type Model, type NextTurn, play, type TimedReply } from "./loop.js";

/** The mock model for the built-in loop: through the SDK, directly, and from a cache of either. */

/** Connects the SDK to the mock with no socket. */
export function connectToMock({ scenario, api }: Setup, clock: Clock, options: MockOptions): Promise<Send> {
  const gateway = new Gateway(new MockBackend(scenario, clock, options), clock);
  const { client, provider } = WIRES[api];
  const fetch: typeof globalThis.fetch = (url, init) =>
    answerFetch(new Request(url, { ...init, signal: undefined }), (http) => gateway.handle(http));
  return client.connect({ baseUrl: `http://mock.invalid${provider.basePath}`, dummyKey: DUMMY_KEY, fetch });
}

/** A conversation in which every request goes through the SDK. */
export function sdkModel(setup: Setup, options: ExchangeOptions): Model {
  let history = EMPTY_HISTORY;
  return async (turn, onCall) => {
    try {
      const exchanged = await exchange(setup, nextRequest(setup, history, turn), { ...options, onCall });
      history = exchanged.history;
      return exchanged.reply;
    } catch (error) {
      if ((error as { status?: number }).status === undefined) throw error;
      return rejectedReply(messageOf(error));
    }
  };
}

/**
 * Starts conversations that have the same replies as through the SDK, but whose work does not grow with their history.
 * The mock keeps its position and its count of tokens, and reads only the latest response and results. Those still pass
 * through the API's own format, which decides their ids and how their tokens count.
 */
export function directMock(setup: Setup, prices: PriceList): (isAlone?: boolean) => (turn: NextTurn) => TimedReply {
  const { scenario, api } = setup;
  const { client, reader, mock } = WIRES[api];
  const outline = { ...scenario, system: undefined, prompt: "Go.", tools: scenario.tools.slice(0, 1) };

  /** What all requests with one tool choice have in common. */
  const openingFor = ({ toolChoice, parallelOff }: NextTurn) => {
    const { body, maxTokens } = nextRequest(setup, EMPTY_HISTORY, { results: [], toolChoice, parallelOff });
    const { request, rejection } = asReceived(api, body);
    const settings = { scenario: outline, toolChoice: "auto", parallelOff, maxTokens } as const;
    const bare = reader.readRequest(client.buildRequest(settings, []));
    // A thinking block must be signed for the outline, since that is what it is sent back with.
    const thinking = request.thinks ? nextSignature(bare) : null;
    return { body, rejection, request: { ...request, thinks: false }, settings, thinking, turns: bare.turns.length };
  };
  const openings = new Map<string, ReturnType<typeof openingFor>>();

  return (isAlone) => {
    const position = positionIn(scriptOf(scenario), { turns: [] });
    const history: Turn[] = [];
    const sent: AnyJson[] = [];
    let current: { toolChoice: ToolChoice; opening: ReturnType<typeof openingFor>; input: InputCounter } | undefined;
    let lastResponse: AnyJson;
    return (turn) => {
      const { results, toolChoice, parallelOff } = turn;
      if (current?.toolChoice !== toolChoice) {
        const opening = getOrAdd(openings, JSON.stringify([toolChoice, parallelOff]), () => openingFor(turn));
        current = { toolChoice, opening, input: new InputCounter(opening.request).add(history) };
      }
      const { opening, input } = current;
      const messages = lastResponse ? client.extend([], lastResponse, results, scenario.results === "split") : [];
      const latest = asReceived(api, client.buildRequest(opening.settings, messages));
      for (const message of messages) sent.push(message);
      if (opening.rejection || latest.rejection) {
        // The API's words give a place in the whole history.
        const { rejection } = asReceived(api, nextRequest(setup, { messages: sent }, turn).body);
        if (rejection) return rejectedReply(`${rejection.status} ${rejection.message}`);
      }
      const added = latest.request.turns.slice(opening.turns);
      history.push(...added);
      input.add(added);
      const decision = decide(advance(position, added), opening.request, {
        number: position.responses,
        isAlone,
        input,
      });
      const overflow = overflowRejection(opening.request, decision.usage.inputTokens);
      if (overflow) return rejectedReply(`${overflow.status} ${overflow.message}`);
      decision.thinking = opening.thinking;
      const stream = mock.renderStream(decision, opening.body).join("");
      const readyAfterMs: number[] = [];
      const response = new ResponseReader(reader, true, { onCall: () => readyAfterMs.push(0) });
      const { body, reply } = response.feed(mock.binaryStream?.encode(stream) ?? stream).finish();
      lastResponse = body;
      return timedReply(scenario, withOutputLimit(reply, opening.settings.maxTokens), prices, 0, readyAfterMs);
    };
  };
}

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
type InstantMock = (isAlone: boolean) => Promise<(turn: NextTurn) => TimedReply | Promise<TimedReply>>;

/** A small scenario goes through the SDK, unless its tools fail at random and so lead to many conversations. */
function instantMock(setup: Setup, prices: PriceList, skipsSdk: boolean): InstantMock {
  const { tools, calls } = setup.scenario;
  if (skipsSdk || Math.max(tools.length, calls.length) > MAX_CALLS_THROUGH_SDK || tools.some(({ fails }) => fails)) {
    const start = directMock(setup, prices);
    return async (isAlone) => start(isAlone);
  }
  const clock = new VirtualClock();
  return async (isAlone) => {
    const send = await connectToMock(setup, clock, { seed: 0, isInstant: true, isAlone });
    return sdkModel(setup, { send, prices, clock });
  };
}

/**
 * The fast path, for the virtual clock. The mock's reply depends only on which calls failed. So each distinct reply is
 * made once, and is played again with each trial's own latencies.
 */
export function cachedMock(
  setup: Setup,
  prices: PriceList,
  skipsSdk = false,
): (clock: Clock, draws: Draws, isAlone?: boolean) => Model {
  const { scenario } = setup;
  const start = instantMock({ ...setup, scenario: { ...scenario, mock: undefined } }, prices, skipsSdk);
  const root: Branches = new Map();
  let cacheSize = 0;

  return (clock, draws, given) => {
    const isAlone = isAloneInTrial(scenario, draws, given);
    /** The turns that the cache answered, on which the mock must catch up before it can give a new reply. */
    const unseen: NextTurn[] = [];
    let mock: Awaited<ReturnType<InstantMock>> | undefined;
    let branches = root;
    let round = -1;
    return async (turn, onCall) => {
      round++;
      const key = round ? failuresIn(turn) : `${turn.parallelOff} ${!isAlone}`;
      let branch = branches.get(key);
      if (branch) unseen.push(turn);
      else {
        mock ??= await start(isAlone);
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

/** With `skipsCache`, every request goes through the SDK, and the mock itself waits on the clock. */
export function mockTrials(
  context: Pick<RunContext, "header" | "prices" | "signal">,
  skipsCache = context.header.clock === "real",
): RunTrial {
  const { header, prices } = context;
  const mocks = new Map<Setup, ReturnType<typeof cachedMock>>();
  return (setup, trial, armKinds) => {
    const { habit, cut_off, unknown_tool } = setup.scenario.mock ?? {};
    // The cache has only the replies of a model and a server that behave well.
    const usesCache = !(skipsCache || habit || cut_off || unknown_tool);
    // The tasks of a suite are too many to keep, and differ too little for the SDK to show anything.
    const cached =
      usesCache &&
      (header.suite ? cachedMock(setup, prices, true) : getOrAdd(mocks, setup, () => cachedMock(setup, prices)));
    const draws = { seed: header.seed, trial };
    return converseEach(context, setup, trial, armKinds, async (clock, strategy) => {
      const isAlone = ARM_KINDS[strategy].prompting === "one-call" && lacksParallelSwitch(setup);
      if (cached && !styleOf(strategy)) return cached(clock, draws, isAlone);
      const send = await connectToMock(setup, clock, { ...draws, isAlone });
      return sdkModel(setup, { send, prices, clock });
    });
  };
}
