import { WIRES } from "../../api/index.js";
import type { Api } from "../../api/models.js";
import type { Send } from "../../api/wire.js";
import { LIMITS } from "../../base/limits.js";
import type { Secrets } from "../../base/secrets.js";
import type { Budget, TrialBudget } from "../../budget/budget.js";
import { armKindsFor } from "../../run/plan.js";
import type { Setup } from "../../scenario/matrix.js";
import type { TrialRecord } from "../../trace/run.js";
import type { ArmKind, Strategy, Trace } from "../../trace/trace.js";
import { replayModel } from "../replay/model.js";
import { converse, eachStrategy, type RunContext, type RunTrial, Streaks } from "../trials.js";
import { TOO_LARGE } from "./api-errors.js";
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

/**
 * `batched`, `parallel` and `eager` send the model the same requests. So a trial holds that conversation once, and
 * plays its timing through the loop for the others: four strategies cost two conversations.
 */
export function liveTrials(
  context: RunContext,
  runBudget: Budget,
  connection: { baseUrl?: string; client?: object },
): RunTrial {
  const senders = new Map<Api, Promise<Send>>();
  const rejections = new Map<Setup, { serial?: string; free?: string }>();
  const streaks = { serial: new Streaks(), free: new Streaks() };

  const converseLive = async (setup: Setup, trial: number, strategy: Strategy, budget: TrialBudget): Promise<Trace> => {
    const kind = strategy === "serial" ? "serial" : "free";
    const rejected = rejections.get(setup) ?? {};
    rejections.set(setup, rejected);
    const arm: LiveArm = {
      setup,
      parallelOff: strategy === "serial",
      budget,
      connect() {
        const sender =
          senders.get(setup.api) ?? WIRES[setup.api].connect({ ...connection, fetch: guardedFetch(context.secrets) });
        senders.set(setup.api, sender);
        return sender;
      },
      rejected: () => rejected[kind],
      onRejected({ message, reach }) {
        for (const each of reach === "setup" ? (["serial", "free"] as const) : ([kind] as const))
          rejected[each] ??= message;
      },
    };
    const trace = await converse(context, setup, trial, strategy, (clock) => liveModel(arm, clock, context));
    if (streaks[kind].note(setup, trace.failure?.kind === "unavailable")) {
      rejected[kind] ??= `it kept failing. ${trace.requests.at(-1)?.detail}`;
    }
    return trace;
  };

  const batching = async (
    setup: Setup,
    trial: number,
    wanted: ArmKind[],
    budget: TrialBudget,
  ): Promise<TrialRecord["traces"]> => {
    // Never `eager`: a request that had to be retried would already have started tools.
    const sent = wanted.includes("batched") && !wanted.includes("parallel") ? "batched" : "parallel";
    const trace = await converseLive(setup, trial, sent, budget);
    const others = wanted.filter((kind) => kind !== sent);
    const traces = await eachStrategy(context, setup, others, (strategy) =>
      converse(context, setup, trial, strategy, (clock) => replayModel(trace, clock)),
    );
    if (wanted.includes(sent)) traces[sent] = trace;
    else if (traces.eager) Object.assign(traces.eager, { retries: trace.retries, retryWaitMs: trace.retryWaitMs });
    return traces;
  };

  return (setup, trial, runners) =>
    runBudget.forTrial(async (budget) => {
      const free = runners.filter((kind) => kind !== "serial");
      const conversations = [
        ...(runners.includes("serial")
          ? [async () => ({ serial: await converseLive(setup, trial, "serial", budget) })]
          : []),
        ...(free.length ? [() => batching(setup, trial, free, budget)] : []),
      ];
      const traces: TrialRecord["traces"] = {};
      // They take turns at going first, so that a warm cache or a slow minute favours neither.
      for (const conversation of trial % 2 ? conversations.toReversed() : conversations)
        Object.assign(traces, await conversation());
      const rejected = rejections.get(setup) ?? {};
      const reasonFor = (kind: ArmKind): string | undefined => rejected[kind === "serial" ? "serial" : "free"];
      const stopped = runners.filter(reasonFor);
      const isAll = armKindsFor(context.header, setup).every(reasonFor);
      if (stopped[0]) context.halt(setup, reasonFor(stopped[0]) ?? "", isAll ? undefined : stopped);
      return traces;
    });
}
