import { parseArguments } from "../../../api/reading.js";
import { type AnyJson, asText, isRecord, records } from "../../../base/json.js";
import type { ToolCall } from "../../../trace/trace.js";
import { OpenConversations } from "../../conversation.js";
import { type LogFileContext, type LogFormat, type LogReader, timeOf, totalOf } from "../../format.js";
import { AgentSession, intervalOf } from "./session.js";

/** Copilot CLI's events. Those of sub-agents are mixed in with the main agent's. */

const EVENT_TYPE = /^(session|user|assistant|tool|permission)\.[a-z_]+$/;
const FAILED_COMMAND = /exit code -?[1-9]\d*>\s*$/;

class CopilotReader implements LogReader {
  private readonly sessions: OpenConversations<AgentSession>;
  private readonly startedAt = new WeakMap<ToolCall, number | null>();
  /** Old versions do not name the model in each response. */
  private model = "";

  constructor(file: LogFileContext) {
    this.sessions = new OpenConversations(() => new AgentSession(file));
  }

  take({ type, data, agentId, timestamp }: AnyJson, place: string): void {
    if (type === "session.start") this.end();
    if (type.startsWith("session."))
      this.model = asText(data.newModel ?? data.chosenModel ?? data.selectedModel) || this.model;
    const session = this.sessions.get(agentId ?? data.parentToolCallId, place);
    const call = session.openCall(data.toolCallId ?? data.permissionRequest?.toolCallId);
    const atMs = timeOf(timestamp);
    if (type === "user.message") session.userSaid(asText(data.content), atMs);
    else if (type === "assistant.turn_start") session.ready(atMs);
    else if (type === "assistant.message") this.takeResponse(session, data, atMs, place);
    else if (!call) return;
    else if (type === "tool.execution_start") this.startedAt.set(call, atMs);
    // The tool is said to start before the user is asked.
    else if (type.startsWith("permission.")) session.ran(call, null);
    else if (type === "tool.execution_complete") {
      const content = asText(data.result?.content ?? data.error?.message);
      session.answer(call, content, data.success === false || FAILED_COMMAND.test(content.slice(-100)), atMs);
      session.ran(call, intervalOf(this.startedAt.get(call), atMs));
      if (session.latest) session.latest.request.model ||= asText(data.model);
    }
  }

  end(): void {
    this.sessions.closeAll();
  }

  private takeResponse(session: AgentSession, message: AnyJson, atMs: number | null, place: string): void {
    const model = asText(message.model) || this.model;
    const { request } =
      (message.chunkIndex > 0 && session.latest) ||
      session.begin({ key: `${message.messageId} ${atMs}`, model }, place);
    request.endMs = atMs;
    session.trace.response(request, { outputTokens: totalOf(message.outputTokens, request.outputTokens) ?? undefined });
    for (const { toolCallId, name, arguments: input, caller } of records(message.toolRequests)) {
      const call = session.addCall(request, {
        id: asText(toolCallId),
        name: asText(name),
        input: parseArguments(input),
      });
      if (name === "run_program" || caller) session.hideBatching(call, "script");
    }
  }
}

export const copilotCli: LogFormat = {
  name: "Copilot CLI session",
  keys: ["copilotVersion", "toolRequests"],
  recognises: (event) => isRecord(event.data) && EVENT_TYPE.test(asText(event.type)),
  reader: (reading) => new CopilotReader(reading),
};
