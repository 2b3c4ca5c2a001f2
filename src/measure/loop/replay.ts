import { type Clock, roundMs } from "../../base/clock.js";
import { InputError } from "../../base/errors.js";
import { listOf } from "../../base/format.js";
import { getOrAdd } from "../../base/lists.js";
import type { Scenario } from "../../scenario/schema.js";
import { type Setup, scenarioChanges, setupName } from "../../scenario/setup.js";
import { withoutPauses } from "../../trace/conversations.js";
import { hasAgent, type RunHeader, type Traces } from "../../trace/run.js";
import { readRun } from "../../trace/run-file.js";
import { type ArmKind, mainArmKind, promptedLike, STRATEGY_NAMES, styleOf } from "../../trace/strategies.js";
import { hasFailed, type Trace } from "../../trace/trace.js";
import type { RunContext, RunTrial } from "../trials.js";
import { converseEach } from "./converse.js";
import { rejectedReply } from "./exchange.js";
import { type Model, play } from "./loop.js";

/** Replays a recorded conversation with its timing, as long as the same tool calls succeed and fail as before. */
export function replayModel(trace: Trace, clock: Clock): Model {
  const recording = withoutPauses(trace);
  let position = 0;
  return async ({ results }, onCall) => {
    const [previous, request] = [recording.requests[position - 1], recording.requests[position]];
    position++;
    const changed = previous?.calls.find((call, index) => hasFailed(call) !== results[index]?.isError);
    if (changed || !request) {
      const why = changed
        ? `${changed.name} ${hasFailed(changed) ? "succeeded" : "failed"}, unlike in the recording`
        : "The recording ends here";
      const message = `${why}, so the model's next response is unknown. Record the run again.`;
      return { ...rejectedReply(why), failure: { kind: "diverged", message } };
    }
    const { calls, stop, detail, usage, costUsd, servedModel, said: text } = request;
    const startMs = request.startMs ?? 0;
    const isEnd = position === recording.requests.length && recording.failure?.kind !== "max-requests";
    const failure = (isEnd && recording.failure) || undefined;
    const durationMs = roundMs((request.endMs ?? startMs) - startMs);
    const readyAfterMs = calls.flatMap(({ readyMs }) => (readyMs === null ? [] : roundMs(readyMs - startMs)));
    return play(
      { durationMs, calls, readyAfterMs, stop, detail, usage, costUsd, servedModel, text, failure },
      clock,
      onCall,
    );
  };
}

export interface Replay {
  file: string;
  header: RunHeader;
  /** By set-up, and then by trial. */
  trials: Map<number, Traces>[];
}

export async function readReplay(file: string): Promise<Replay> {
  const trials: Replay["trials"] = [];
  const { header } = await readRun(file, (header) => {
    if (hasAgent(header))
      throw new InputError(`${file} is a run of an agent, and cannot be replayed. Give a run of the built-in loop.`);
    trials.push(...header.setups.map(() => new Map()));
    // A resumed run can hold the conversations of a trial on separate lines.
    return ({ setup, trial, traces }) => void trials[setup]?.set(trial, { ...trials[setup].get(trial), ...traces });
  });
  return { file, header, trials };
}

export function replayableArmKinds({ header }: Replay): ArmKind[] {
  // With other latencies, a model that gets each result as it comes would have had another conversation.
  return STRATEGY_NAMES.filter((name) => styleOf(name) !== "async" && promptedLike(name, header.runners).length);
}

/** The part of a scenario that the model sees. It omits what affects only the loop, the tools' timing or the gate. */
function seenByModel(scenario: Scenario): Scenario {
  const { max_concurrency: _, max_requests: __, mock: ___, ...rest } = scenario;
  return {
    ...rest,
    tools: scenario.tools.map(({ name, description, input_schema, returns, error }) => ({
      name,
      description,
      input_schema,
      returns,
      error,
      effect: "read",
    })),
    calls: scenario.calls.flatMap(({ id, tool, returns }) =>
      returns === undefined ? [] : { id, tool, returns, input: {}, after: [] },
    ),
  };
}

const indexes = new WeakMap<RunHeader, Map<string, number>>();

/** Finds a set-up in the recording. It throws if the set-up would now send the model different requests. */
export function recordedIndex(setup: Setup, { file, header }: Replay): number {
  const byName = getOrAdd(indexes, header, () => new Map(header.setups.map((each, at) => [setupName(each), at])));
  const index = byName.get(setupName(setup)) ?? -1;
  const recorded = header.setups[index];
  if (!recorded) {
    throw new InputError(
      `${file} has no recording of ${setupName(setup)}. Choose from ${listOf(header.setups.map(setupName))}.`,
    );
  }
  const changes = scenarioChanges(seenByModel(recorded.scenario), seenByModel(setup.scenario));
  if (changes.length) {
    throw new InputError(
      `${setupName(setup)} would send the model something other than ${file} recorded:\n  ${changes.join("\n  ")}\n` +
        "A replay may change latencies and limits only. Undo the change, or record again with --live.",
    );
  }
  return index;
}

export function replayTrials(context: RunContext, recording: Replay): RunTrial {
  const recorded = new Map(
    context.header.setups.map((setup) => [setup, recording.trials[recordedIndex(setup, recording)]]),
  );
  return async (setup, trial, armKinds) => {
    const stored = recorded.get(setup)?.get(trial) ?? {};
    const traceFor = (kind: ArmKind): Trace | undefined => {
      const alike = promptedLike(kind, Object.keys(stored) as ArmKind[]);
      return alike.length ? stored[mainArmKind(alike)] : undefined;
    };
    const available = armKinds.filter(traceFor);
    if (!available.length) {
      const advice = `${recording.file} has no trial ${trial}, which the gate needs. Record more with --trials.`;
      if (context.header.gate) context.halt(setup, advice);
      return null;
    }
    return converseEach(context, setup, trial, available, (clock, kind) => replayModel(traceFor(kind) as Trace, clock));
  };
}
