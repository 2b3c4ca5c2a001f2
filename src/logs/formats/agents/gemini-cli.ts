import { textOf } from "../../../api/reading.js";
import { type AnyJson, asText, isRecord, records, textOrJson } from "../../../base/json.js";
import type { TranscriptStep } from "../../../trace/transcript.js";
import {
  attemptEach,
  type LogFileContext,
  type LogFormat,
  type LogReader,
  timeOf,
  totalOf,
  usageOf,
} from "../../format.js";
import { AgentSession } from "./session.js";

/**
 * Gemini CLI's chats, as JSON Lines or as the older single JSON value. A line with the id of the latest response
 * replaces it. A rewind is ignored, because the responses that it removes were still made.
 */

/** The calls of a batch are stamped together, so calls that are further apart than this had separate responses. */
const BATCH_SPREAD_MS = 100;

const isHeader = (value: AnyJson): boolean => typeof value.sessionId === "string" && "projectHash" in value;

class GeminiReader implements LogReader {
  private readonly session: AgentSession;
  private latestId: unknown;
  private isAnswered = false;

  constructor(private readonly reading: LogFileContext) {
    this.session = new AgentSession(reading);
  }

  take(value: AnyJson, place: string): void {
    if (!isHeader(value)) {
      this.takeMessage(value, place);
      return;
    }
    this.end();
    attemptEach(this.reading, records(value.messages), `${place} message`, (message, at) =>
      this.takeMessage(message, at),
    );
  }

  end(): void {
    this.session.close();
  }

  private takeMessage(message: AnyJson, place: string): void {
    const { id, type, content, tokens, model, toolCalls } = message;
    const { session } = this;
    const atMs = timeOf(message.timestamp);
    if (type === "user") {
      this.isAnswered = true;
      const parts = isRecord(content) ? [content] : content;
      if (records(parts).some((part) => part.functionResponse)) session.ready(atMs);
      else session.userSaid(textOf(parts), atMs);
    }
    // The CLI writes some turns in the model's name, such as its thanks for a summary.
    if (type !== "gemini" || (Array.isArray(content) && !model && !tokens && !toolCalls)) return;
    const { latest } = session;
    // A notice between a response and the end of its tools puts the calls in a message of their own.
    const isItsCalls = toolCalls && !tokens && !content && !this.isAnswered && !latest?.request.calls.length;
    let response = (id && id === this.latestId) || isItsCalls ? latest : undefined;
    if (!response) {
      response = session.begin({ key: `${id} ${atMs}`, model: asText(model), endMs: atMs }, place);
      this.isAnswered = false;
    }
    this.latestId = id;
    if (tokens) response.request.usage = usageOf(tokens.input, totalOf(tokens.output, tokens.thoughts), tokens.cached);
    this.takeCalls(response, records(toolCalls));
  }

  /** Replaces the response's calls. */
  private takeCalls(response: TranscriptStep, given: AnyJson[]): void {
    const { request } = response;
    const times = given.map(({ timestamp }) => timeOf(timestamp));
    const isMerged = times.some((ms) => Math.abs((ms ?? 0) - (times[0] ?? 0)) > BATCH_SPREAD_MS);
    [request.calls, request.stop, response.results] = [[], "end", []];
    for (const [index, { id, name, args, result, status }] of given.entries()) {
      const call = this.session.addCall(request, { id: asText(id), name: asText(name), input: args ?? {} });
      if (isMerged) this.session.hideBatching(call, "merged");
      if (!result) continue;
      const replies = records([result].flat()).flatMap((part) => part.functionResponse ?? []);
      const body = (replies.find((reply) => reply.id === id) ?? replies[0])?.response;
      const content = body ? textOrJson(body.output ?? body.error ?? body) : textOf(result);
      const isError = status === "error" || status === "cancelled" || /^Exit Code: [1-9]/m.test(content);
      this.session.answer(call, content, isError, times[index] ?? null);
    }
  }
}

export const geminiCli: LogFormat = {
  name: "Gemini CLI chat",
  keys: ["projectHash", "toolCalls"],
  recognises: (value) =>
    isHeader(value) || value.type === "gemini" || (value.type === "user" && value.id && "content" in value),
  reader: (reading) => new GeminiReader(reading),
};
