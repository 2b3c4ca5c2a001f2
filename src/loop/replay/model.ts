import { type Clock, roundMs } from "../../base/clock.js";
import { withoutPauses } from "../../trace/conversations.js";
import { type Failure, hasFailed, type Trace } from "../../trace/trace.js";
import { rejectedReply } from "../exchange.js";
import { type Model, play } from "../loop.js";

/** Gives a recorded conversation's responses again, with their timing, for as long as its tools fare as they did. */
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
      const failure: Failure = {
        kind: "diverged",
        message: `${why}, so what the model would say next is unknown. Record it again.`,
      };
      return { ...rejectedReply(why), failure };
    }
    const { calls, stop, detail, usage, costUsd, servedModel } = request;
    const startMs = request.startMs ?? 0;
    const isEnd = position === recording.requests.length && recording.failure?.kind !== "max-requests";
    return play(
      {
        durationMs: roundMs((request.endMs ?? startMs) - startMs),
        calls,
        readyAfterMs: calls.flatMap(({ readyMs }) => (readyMs === null ? [] : roundMs(readyMs - startMs))),
        stop,
        detail,
        usage,
        costUsd,
        servedModel,
        failure: (isEnd && recording.failure) || undefined,
      },
      clock,
      onCall,
    );
  };
}
