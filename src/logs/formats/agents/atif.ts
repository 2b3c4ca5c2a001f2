import { textOf } from "../../../api/reading.js";
import { type AnyJson, asText, records } from "../../../base/json.js";
import { attemptEach, type LogFileContext, type LogFormat, timeOf, usageOf } from "../../format.js";
import { AgentSession, isScriptOf } from "./session.js";

/** Harbor's Agent Trajectory Interchange Format. A step has one time, which does not show how long anything took. */

const TEXT_ACTIONS_NOTE =
  "Some steps of a trajectory have results but no calls, so the log hides what they did and how it was batched.";

function takeStep(reading: LogFileContext, session: AgentSession, agent: AnyJson, step: AnyJson, place: string): void {
  if (step.is_copied_context) return;
  // A step that the system or a rule made still separates the responses around it.
  if (step.source !== "agent" || step.llm_call_count === 0) {
    session.userSaid(textOf(step.message), null);
    return;
  }
  const { prompt_tokens, completion_tokens, cached_tokens, extra } = step.metrics ?? {};
  const model = asText(step.model_name ?? agent?.model_name);
  const usage = usageOf(prompt_tokens, completion_tokens, cached_tokens, extra?.cache_creation_input_tokens);
  const { request } = session.begin({ model, endMs: timeOf(step.timestamp), usage }, place);
  const calls = records(step.tool_calls).map(({ tool_call_id, function_name, arguments: input }) => {
    const call = session.addCall(request, {
      id: asText(tool_call_id),
      name: asText(function_name),
      input: input ?? {},
    });
    if (step.llm_call_count > 1) session.hideBatching(call, "merged");
    else if (isScriptOf(agent?.name, function_name)) session.hideBatching(call, "script");
    return call;
  });
  const results = records(step.observation?.results);
  if (results.length && !calls.length) reading.notes.add(TEXT_ACTIONS_NOTE);
  for (const [index, { source_call_id: id, content }] of results.entries()) {
    const byOrder = results.length === calls.length ? calls[index] : undefined;
    session.answer(id ? session.openCall(id) : byOrder, textOf(content), false, null);
  }
}

function takeTrajectory(reading: LogFileContext, trajectory: AnyJson, place: string): void {
  const session = new AgentSession(reading);
  attemptEach(reading, trajectory.steps, `${place} step`, (step, at) =>
    takeStep(reading, session, trajectory.agent, step, at),
  );
  session.close();
  attemptEach(reading, records(trajectory.subagent_trajectories), `${place} subagent`, (subagent, at) =>
    takeTrajectory(reading, subagent, at),
  );
}

export const atif: LogFormat = {
  name: "ATIF trajectory",
  keys: ["step_id"],
  recognises: ({ schema_version, steps }) => asText(schema_version).startsWith("ATIF") && Array.isArray(steps),
  reader: (reading) => ({ take: (trajectory, place) => takeTrajectory(reading, trajectory, place) }),
};
