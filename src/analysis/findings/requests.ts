import { plural } from "../../base/format.js";
import type { Scenario } from "../../scenario/schema.js";
import { scriptsOf } from "../../scenario/scripts.js";
import { coveredMs, crowdsIn } from "../../trace/intervals.js";
import { isTimed, type Trace } from "../../trace/trace.js";
import type { PlacedFinding } from "./kinds.js";

/** Finds new requests of a recorded app that add to its time, because no recorded request runs beside them. */
export function extraRequests(
  { requests, conversations = [], isPartial, hasControlRun }: Trace,
  scenario: Scenario,
): PlacedFinding | undefined {
  // A skip can part two requests that were sent together.
  if (!scenario.recorded || !scenario.conversations || isPartial || hasControlRun) return undefined;
  const played = new Set<string | undefined>([undefined]);
  const isNew = conversations.map(({ name }) => played.has(name) || !played.add(name));
  // A request whose prompt has changed too much to be recognised only takes the place of a recorded one.
  const replaced = scriptsOf(scenario).filter(({ name }) => !played.has(name)).length;
  const answered = requests.filter(isTimed).filter(({ stop }) => stop !== "rejected");
  const crowds = crowdsIn(answered, (request) => request).map(({ owners }) => [...owners]);
  const beside = new Set(crowds.filter((crowd) => crowd.some(({ conversation }) => !isNew[conversation])).flat());
  const extra = answered.filter((request) => isNew[request.conversation] && !beside.has(request)).slice(replaced);
  if (!extra[0]) return undefined;
  return {
    kind: "extra-requests",
    conversation: extra[0].conversation,
    evidence: `The app made ${plural(extra.length, "model request")} that the recording does not have, before or after its other requests.`,
    costMs: coveredMs(extra, 0),
  };
}
