import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { RecordedRequest } from "../../observe/conversation.js";
import type { Exchange } from "../../observe/recorder.js";
import type { KeyCall } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import { endsTurn, isServed, type ToolCall } from "../../trace/trace.js";
import type { ComparedResult } from "../results/comparison.js";

export interface ListedCall {
  call: KeyCall;
  /** The name of its conversation in the scenario. */
  script: string | undefined;
}

/** What an agent sent back for one expected call, in one run. */
export interface SentResult extends ComparedResult, ListedCall {
  key: string;
  conversation: number;
  /** The index in the trace of the request that asked for it. */
  request: number;
  isBatched: boolean;
  /** Whether the agent answered it without abreast's tools. */
  isOwn: boolean;
  /** The agent crashed before it sent the result, and the text is its error. */
  isCrash?: true;
}

export type SentResults = ReadonlyMap<string, SentResult>;

export const callName = ({ call, script }: ListedCall, { conversations = [] }: Scenario): string =>
  `the call "${call.id}"${conversations.length > 1 ? ` in "${script}"` : ""}`;

export const isUnplannedError = ({ isError, call: { expected, tool } }: SentResult): boolean =>
  isError && !(expected.may_fail || (expected.fails ?? tool.fails));

const MAX_PLAIN_LENGTH = 4096;

/** The results of several runs are held at once, so a long text is kept compressed, and outside the heap. */
function packed(result: SentResult): SentResult {
  if (result.text.length <= MAX_PLAIN_LENGTH) return result;
  // A copy, since zlib's own buffer is larger than its contents.
  const bytes = new Uint8Array(deflateRawSync(result.text, { level: 1 }));
  return Object.defineProperty(result, "text", { get: () => inflateRawSync(bytes).toString(), enumerable: true });
}

/** Keeps the text of a run's results, which its trace does not hold. */
export class ResultCollector {
  private readonly results = new Map<string, SentResult>();
  /** The keys that several conversations have used. Nothing says which of those is which in another run. */
  private readonly ambiguous = new Set<string>();
  /** The conversations in which a loop may rightly have left calls out, so that all later results may differ. */
  private readonly diverged = new Set<number>();

  noteRequest({ parent, results }: Exchange): void {
    if (!parent) return;
    this.note(parent.owner, (call, index) => {
      const result = results[index];
      return result && !result.isRunning ? { text: result.content, isError: call.sentBack === "error" } : undefined;
    });
  }

  /** Many frameworks end the run when a tool throws. `latest` is the last request of each conversation. */
  noteCrash(latest: RecordedRequest[], error: string): void {
    for (const recorded of latest)
      if (recorded.traced.endMs !== null && !endsTurn(recorded.traced))
        this.note(recorded, () => ({ text: error, isError: true, isCrash: true }));
  }

  all(): SentResults {
    return new Map([...this.results].filter(([key]) => !this.ambiguous.has(key)));
  }

  private note(
    { traced, position, builder }: RecordedRequest,
    resultOf: (call: ToolCall, index: number) => Pick<SentResult, "text" | "isError" | "isCrash"> | undefined,
  ): void {
    const { conversation, calls, stop } = traced;
    if (calls.some((call) => isServed(call) && call.sentBack === "error")) this.diverged.add(conversation);
    if (!position || stop !== "tool_use" || this.diverged.has(conversation)) return;
    const { name: script, key: answerKey } = position.script;
    const place = {
      script,
      conversation,
      request: builder.peek().requests.lastIndexOf(traced),
      isBatched: calls.length > 1,
    };
    for (const [index, asked] of calls.entries()) {
      const [call, result] = [answerKey.byId.get(asked.expected ?? ""), resultOf(asked, index)];
      if (!call || !result) continue;
      const key = JSON.stringify([script, call.id]);
      // Only the first attempt counts, since a retry is not batched as that was.
      const earlier = this.results.get(key);
      if (!earlier)
        this.results.set(
          key,
          packed({ ...place, ...result, key, call, ignore: call.tool.ignore, isOwn: !isServed(asked) }),
        );
      else if (earlier.conversation !== conversation) this.ambiguous.add(key);
      if (asked.sentBack === "error" && call.tool.effect === "write") {
        this.diverged.add(conversation);
        return;
      }
    }
  }
}
