import type { Usage } from "../../../api/usage.js";
import type { Stop } from "../../../api/wire.js";
import { type AnyJson, asText, isRecord, records } from "../../../base/json.js";
import { attemptEach, countOf, epochOf, type LogFormat, totalOf, usageOf } from "../../format.js";
import { AgentSession, intervalOf } from "./session.js";

/** What `opencode export` prints. Each step of an assistant's message is a response. */

const STOPS = new Map<unknown, Stop>([
  ["length", "truncated"],
  ["content-filter", "refusal"],
]);

function readTokens(tokens: AnyJson): Usage | null {
  const { total, input, output, reasoning, cache } = tokens ?? {};
  const allInput = totalOf(input, cache?.read, cache?.write);
  // In older versions, the output includes the reasoning.
  const allOutput = countOf(total) === totalOf(allInput, output) ? output : totalOf(output, reasoning);
  return usageOf(allInput, allOutput, cache?.read, cache?.write);
}

/** A message without steps holds a command that the user ran, or a request that failed, unless it has usage. */
function partsByStep(info: AnyJson, parts: AnyJson[]): AnyJson[][] {
  const steps: AnyJson[][] = [];
  for (const part of parts) {
    if (part.type === "step-start") steps.push([]);
    else steps.at(-1)?.push(part);
  }
  return steps.length || !readTokens(info.tokens) ? steps.filter((step) => step.length) : [parts];
}

function takeStep(session: AgentSession, info: AnyJson, parts: AnyJson[], isOnlyStep: boolean, place: string): void {
  const finish = parts.find(({ type }) => type === "step-finish");
  const tools = parts.filter(({ type, metadata }) => type === "tool" && !metadata?.providerExecuted);
  // Each update of a running command's output resets its start.
  const runs = tools.map(({ tool, state }) =>
    tool === "bash" ? null : intervalOf(epochOf(state.time?.start), epochOf(state.time?.end)),
  );
  // A message is completed only after its tools, which start as soon as their calls have arrived.
  const written = [...parts.map(({ time }) => time?.end), ...runs.map((run) => run?.startMs)].flatMap(
    (time) => epochOf(time) ?? [],
  );
  const lastWrittenMs = written.length ? Math.max(...written) : epochOf(tools[0]?.state.time?.start);
  const endMs = tools.length ? lastWrittenMs : (epochOf(info.time?.completed) ?? lastWrittenMs);
  const usage = readTokens(finish?.tokens ?? (isOnlyStep && info.tokens));
  // A fork gives its copies new ids, but keeps their times.
  const key = [info.time?.created ?? info.id, endMs, usage?.inputTokens, tools[0]?.callID].join();
  const { request } = session.begin(
    { key, model: asText(info.modelID), endMs, usage, stop: STOPS.get(finish?.reason) },
    place,
  );
  for (const [index, { callID, tool, state }] of tools.entries()) {
    const run = runs[index] ?? null;
    // The calls in a batch have parts of their own.
    const indirect = tool === "batch" || undefined;
    const call = session.addCall(
      request,
      { id: asText(callID), name: asText(tool), input: state.input, indirect },
      run?.startMs,
    );
    session.ran(call, run);
    const isError = state.status === "error" || Boolean(countOf(state.metadata?.exit));
    if (isError || state.status === "completed")
      session.answer(call, asText(state.output ?? state.error), isError, epochOf(state.time?.end));
  }
}

function takeMessage(session: AgentSession, { info, parts }: AnyJson, place: string): void {
  const createdMs = epochOf(info.time?.created);
  const steps = info.role === "assistant" ? partsByStep(info, records(parts)) : [];
  const texts = records(parts).map(({ text }) => asText(text));
  if (steps.length) session.ready(createdMs);
  else session.userSaid(texts.join("\n\n"), createdMs);
  for (const step of steps) takeStep(session, info, step, steps.length === 1, place);
}

export const opencode: LogFormat = {
  name: "opencode export",
  keys: ["sessionID"],
  recognises: ({ info, messages }) => isRecord(info) && Array.isArray(messages) && messages.some((each) => each?.parts),
  reader: (reading) => ({
    take({ messages }, place) {
      const session = new AgentSession(reading);
      attemptEach(reading, messages, `${place} message`, (message, at) => takeMessage(session, message, at));
      session.close();
    },
  }),
};
