import { type Api, WIRES } from "../../api/index.js";
import { TOO_LARGE } from "../../api/response.js";
import type { Send } from "../../api/wire.js";
import { LIMITS } from "../../base/limits.js";
import { groupBy } from "../../base/lists.js";
import type { Secrets } from "../../base/secrets.js";
import type { Budget, TrialBudget } from "../../budget/budget.js";
import type { Setup } from "../../scenario/matrix.js";
import type { TrialRecord } from "../../trace/run.js";
import { armKindsFor } from "../../trace/run.js";
import {
  ARM_KINDS,
  type ArmKind,
  mainArmKind,
  STRATEGY_NAMES,
  type Strategy,
  type StrategyName,
} from "../../trace/strategies.js";
import type { Trace } from "../../trace/trace.js";
import { replayModel } from "../replay/model.js";
import { converse, eachStrategy, type RunContext, type RunTrial, Streaks } from "../trials.js";
import { type LiveArm, liveModel } from "./model.js";

/** Learns whatever credential the SDK found, wherever it found it, and bounds the response. */
function guardedFetch(secrets: Secrets): typeof fetch {
  return async (url, init) => {
    secrets.learn(new Headers(init?.headers));
    const response = await fetch(url, init);
    let bytes = 0;
    const bounded = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, stream) {
        bytes += chunk.length;
        if (bytes > LIMITS.bodyBytes) stream.error(new Error(TOO_LARGE));
        else stream.enqueue(chunk);
      },
    });
    return response.body ? new Response(response.body.pipeThrough(bounded), response) : response;
  };
}

const promptingOf = (kind: ArmKind): Strategy["prompting"] => ARM_KINDS[kind].prompting;

/**
 * Strategies that prompt alike send the model the same requests. So a trial has that conversation once, and replays
 * its timing through the loop for the others. Four strategies cost two conversations.
 */
export function liveTrials(context: RunContext, runBudget: Budget, client: object | undefined): RunTrial {
  const senders = new Map<Api, Promise<Send>>();
  /** Why the API will not take a set-up's requests: by their prompting, or under "all". */
  const rejections = new Map<Setup, Map<string, string>>(context.header.setups.map((setup) => [setup, new Map()]));
  const reasonFor = (setup: Setup, kind: ArmKind): string | undefined =>
    rejections.get(setup)?.get(promptingOf(kind)) ?? rejections.get(setup)?.get("all");
  const streaks = new Map(STRATEGY_NAMES.map((name) => [promptingOf(name), new Streaks()]));

  const converseLive = async (
    setup: Setup,
    trial: number,
    strategy: StrategyName,
    budget: TrialBudget,
  ): Promise<Trace> => {
    const prompting = promptingOf(strategy);
    const reject = (reach: string, message: string): void =>
      void (reasonFor(setup, strategy) ?? rejections.get(setup)?.set(reach, message));
    const arm: LiveArm = {
      setup,
      parallelOff: prompting === "one-call",
      budget,
      connect() {
        const options = { baseUrl: context.header.baseUrl, client, fetch: guardedFetch(context.secrets) };
        const sender = senders.get(setup.api) ?? WIRES[setup.api].client.connect(options);
        senders.set(setup.api, sender);
        return sender;
      },
      rejected: () => reasonFor(setup, strategy),
      onRejected: ({ message, reach }) => reject(reach === "setup" ? "all" : prompting, message),
    };
    const trace = await converse(context, setup, trial, strategy, (clock) => liveModel(arm, clock, context));
    if (streaks.get(prompting)?.note(setup, trace.failure?.kind === "unavailable"))
      reject(prompting, `it kept failing. ${trace.requests.at(-1)?.detail}`);
    return trace;
  };

  const runAlike = async (
    setup: Setup,
    trial: number,
    wanted: StrategyName[],
    budget: TrialBudget,
  ): Promise<TrialRecord["traces"]> => {
    // The live strategy must not start tools early, because a request that is retried would already have started some.
    const canGoLive = (name: StrategyName): boolean =>
      ARM_KINDS[name].start === "response-end" && promptingOf(name) === promptingOf(mainArmKind(wanted));
    const live = mainArmKind((wanted.some(canGoLive) ? wanted : STRATEGY_NAMES).filter(canGoLive));
    const trace = await converseLive(setup, trial, live, budget);
    const others = wanted.filter((name) => name !== live);
    const traces = await eachStrategy(context, setup, others, (strategy) =>
      converse(context, setup, trial, strategy, (clock) => replayModel(trace, clock)),
    );
    const [owner, { retries, retryWaitMs }] = [wanted.includes(live) ? live : mainArmKind(wanted), trace];
    return { ...traces, [owner]: { ...(traces[owner] ?? trace), retries, retryWaitMs } };
  };

  return (setup, trial, kinds) =>
    runBudget.forTrial(async (budget) => {
      const groups = groupBy(kinds as StrategyName[], promptingOf);
      const traces: TrialRecord["traces"] = {};
      // They take turns at going first, so that a warm cache or a slow minute favours neither.
      for (const group of trial % 2 ? groups.toReversed() : groups)
        Object.assign(traces, await runAlike(setup, trial, group, budget));
      const stopped = kinds.filter((kind) => reasonFor(setup, kind));
      const isAll = armKindsFor(context.header, setup).every((kind) => reasonFor(setup, kind));
      if (stopped[0]) context.halt(setup, reasonFor(setup, stopped[0]) ?? "", isAll ? undefined : stopped);
      return traces;
    });
}
