import { sum } from "d3-array";
import { FALLBACK_API, WIRES } from "../../api/index.js";
import { PRICES_AS_OF } from "../../api/prices.js";
import { ResponseTooLarge } from "../../api/response.js";
import type { Send } from "../../api/wire.js";
import { formatUsd, listOf, plural } from "../../base/format.js";
import { LIMITS } from "../../base/limits.js";
import { getOrAdd, groupBy, present } from "../../base/lists.js";
import { happens } from "../../base/random.js";
import type { Secrets } from "../../base/secrets.js";
import type { Budget, TrialBudget } from "../../budget/budget.js";
import type { Setup } from "../../scenario/setup.js";
import { armKindsFor, type Traces } from "../../trace/run.js";
import {
  type ArmKind,
  liveStrategiesFor,
  liveStrategyFor,
  mainArmKind,
  promptedLike,
  STRATEGY_NAMES,
  type StrategyName,
} from "../../trace/strategies.js";
import type { Trace } from "../../trace/trace.js";
import { type RunContext, type RunTrial, Streaks } from "../trials.js";
import { converse, converseEach } from "./converse.js";
import { dummyKeyFor, type LiveArm, liveModel } from "./live-model.js";
import { mockTrials } from "./mock.js";
import { replayModel } from "./replay.js";

/** Adds the credentials that the SDK sends to the secrets, and limits the size of the response. */
function guardedFetch(secrets: Secrets): typeof fetch {
  return async (url, init) => {
    const isRequest = url instanceof Request;
    secrets.learnRequest(isRequest ? url.url : String(url), isRequest ? url.headers : new Headers(init?.headers));
    const response = await fetch(url, init);
    let bytes = 0;
    const bounded = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, stream) {
        bytes += chunk.length;
        if (bytes > LIMITS.bodyBytes) stream.error(new ResponseTooLarge());
        else stream.enqueue(chunk);
      },
    });
    return response.body ? new Response(response.body.pipeThrough(bounded), response) : response;
  };
}

/**
 * Strategies that prompt alike send the model the same requests. So a trial has that conversation once, and replays
 * its timing through the loop for the others. Four strategies cost two conversations.
 */
export function liveTrials(context: RunContext, runBudget: Budget, client: object | undefined): RunTrial {
  const senders = new Map<Setup, Promise<Send>>();
  const options = { client, fetch: guardedFetch(context.secrets) };
  /** Why the API rejects the requests of a set-up's strategies. Only the first reason is kept. */
  const rejections = new Map<Setup, Map<ArmKind, string>>();
  const rejectionsOf = (setup: Setup) => getOrAdd(rejections, setup, () => new Map());
  const streaks = new Map<StrategyName, Streaks>();

  const converseLive = async (setup: Setup, trial: number, live: StrategyName, budget: TrialBudget): Promise<Trace> => {
    const alike = promptedLike(live, STRATEGY_NAMES);
    const reject = (kinds: ArmKind[], reason: string): void => {
      for (const kind of kinds) getOrAdd(rejectionsOf(setup), kind, () => reason);
    };
    const arm: LiveArm = {
      setup,
      budget,
      connect: () =>
        getOrAdd(senders, setup, () =>
          WIRES[setup.api].client.connect({
            ...options,
            baseUrl: setup.baseUrl ?? context.header.baseUrl,
            dummyKey: dummyKeyFor(context.header, setup),
          }),
        ),
      rejection: () => rejectionsOf(setup).get(live),
      onRejected: ({ message, scope }) => reject(scope === "setup" ? STRATEGY_NAMES : alike, message),
    };
    const trace = await converse(context, setup, trial, live, (clock) => liveModel(arm, clock, context));
    if (getOrAdd(streaks, live, () => new Streaks()).note(setup, trace.failure?.kind === "unavailable"))
      reject(alike, `it kept failing. ${trace.requests.at(-1)?.detail}`);
    return trace;
  };

  return (setup, trial, armKinds) =>
    runBudget.forTrial(async (budget) => {
      const groups = groupBy(armKinds, (kind) => liveStrategyFor(kind, armKinds));
      const traces: Traces = {};
      // The groups take turns at going first, so that a warm cache or a slow minute favours neither.
      for (const group of trial % 2 ? groups.toReversed() : groups) {
        const live = liveStrategyFor(group[0], armKinds);
        const trace = await converseLive(setup, trial, live, budget);
        const others = group.filter((kind) => kind !== live);
        Object.assign(traces, await converseEach(context, setup, trial, others, (clock) => replayModel(trace, clock)));
        // Only one trace of the group counts the conversation's retries.
        const owner = group.includes(live) ? live : mainArmKind(group);
        traces[owner] = { ...(traces[owner] ?? trace), retries: trace.retries, retryWaitMs: trace.retryWaitMs };
      }
      const reasons = rejectionsOf(setup);
      const stopped = armKinds.filter((kind) => reasons.has(kind));
      const areAllStopped = armKindsFor(context.header, setup).every((kind) => reasons.has(kind));
      if (stopped[0]) context.halt(setup, reasons.get(stopped[0]) ?? "", areAllStopped ? undefined : stopped);
      return traces;
    });
}

const MAX_ESTIMATED = 300;

/**
 * Describes what a live run will do and cost, from one mock trial of each set-up, and tells the budget how many
 * requests a trial makes. `trialCounts` has the number of trials still to run for each set-up.
 */
export async function estimate(context: RunContext, trialCounts: number[], budget: Budget): Promise<string> {
  const { header, prices } = context;
  const runMock = mockTrials({ ...context, header: { ...header, clock: "virtual" } });
  const total = { trials: 0, conversations: 0, requests: 0, usd: 0, mostRequests: 0, mostUsd: 0 };
  const due = header.setups.flatMap((setup, index) =>
    trialCounts[index] ? { setup, trials: trialCounts[index] } : [],
  );
  // A suite's tasks are too many to play them all.
  const sample = due.filter((_, index) => happens(MAX_ESTIMATED / due.length, `estimate ${index}`));
  const scale = sum(due, ({ trials }) => trials) / sum(sample, ({ trials }) => trials);
  for (const { setup, trials } of due) {
    total.trials += trials;
    total.conversations += trials * liveStrategiesFor(armKindsFor(header, setup)).length;
  }
  for (const { setup, trials } of sample) {
    const tools = setup.scenario.tools.map((tool) => (tool.run ? { ...tool, run: undefined, latency: 0 } : tool));
    // An agent has its own SDK, so the user need not have installed this one.
    const api = header.agent && WIRES[setup.api].client.peer ? FALLBACK_API : setup.api;
    const play = async (batch: number): Promise<[requests: number, usd: number]> => {
      const played = { ...setup, api, scenario: { ...setup.scenario, tools, mock: { batch } } };
      const traces = await runMock(played, 0, liveStrategiesFor(armKindsFor(header, setup)));
      const requests = Object.values(traces ?? {}).flatMap((trace) => trace.requests);
      return [scale * trials * requests.length, scale * trials * sum(requests, ({ costUsd }) => costUsd)];
    };
    const [[requests, usd], [mostRequests, mostUsd]] = [await play(1), await play(0)];
    Object.assign(total, {
      requests: total.requests + requests,
      usd: total.usd + usd,
      mostRequests: total.mostRequests + mostRequests,
      mostUsd: total.mostUsd + mostUsd,
    });
  }
  if (!total.trials) return "Every trial is done already, so nothing will be sent.";
  budget.requestsPerTrial = total.requests / total.trials;
  const models = [...new Set(header.setups.map(({ scenario }) => scenario.model))];
  const unpriced = models.filter((model) => !prices(model));
  return present([
    `Plan: ${header.gate || header.suite?.dropsArms ? "at most " : ""}${plural(total.trials, "trial")} in all, on ${listOf(models)}: ` +
      `${plural(total.conversations, "conversation")}, about ${plural(Math.round(total.requests), "request")}.`,
    total.mostRequests > total.requests &&
      `A model that never batches needs about ${plural(Math.round(total.mostRequests), "request")}${unpriced.length < models.length ? `, for ${formatUsd(total.mostUsd)}` : ""}.`,
    unpriced.length < models.length &&
      `Estimated cost: ${formatUsd(total.usd)}, plus any thinking, at prices of ${PRICES_AS_OF}. The budget is ${formatUsd(budget.maxCostUsd)}` +
        `${total.usd > budget.maxCostUsd ? ", so the run will stop early" : total.mostUsd > budget.maxCostUsd ? ", so the run may stop early" : ""}.`,
    unpriced.length > 0 &&
      `No price is known for ${listOf(unpriced)}. A response that names a model with a known price counts against the budget of ${formatUsd(budget.maxCostUsd)}. The run stops after ${budget.requestCap} requests with no price${total.requests > budget.requestCap ? ". To let it finish, raise --request-cap" : ""}.`,
  ]).join("\n");
}
