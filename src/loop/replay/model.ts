import { type Clock, roundMs } from "../../base/clock.js";
import { withoutPauses } from "../../trace/conversations.js";
import { hasFailed, type Trace } from "../../trace/trace.js";
import { rejectedReply } from "../exchange.js";
import { type Model, play } from "../loop.js";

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
    const { calls, stop, detail, usage, costUsd, servedModel } = request;
    const startMs = request.startMs ?? 0;
    const isEnd = position === recording.requests.length && recording.failure?.kind !== "max-requests";
    const failure = (isEnd && recording.failure) || undefined;
    const durationMs = roundMs((request.endMs ?? startMs) - startMs);
    const readyAfterMs = calls.flatMap(({ readyMs }) => (readyMs === null ? [] : roundMs(readyMs - startMs)));
    return play({ durationMs, calls, readyAfterMs, stop, detail, usage, costUsd, servedModel, failure }, clock, onCall);
  };
}
