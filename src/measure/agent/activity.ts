import { setTimeout as delay } from "node:timers/promises";
import type { Clock } from "../../base/clock.js";
import type { RecordedRequest } from "../../observe/conversation.js";
import { endsTurn, failureOf, type ModelRequest } from "../../trace/trace.js";
import { stopAgent } from "./failure.js";

const CHECK_EVERY_MS = 20;
const WATCH_EVERY_MS = 100;

/** Follows the latest request of each conversation, to tell whether an agent is still at work. */
export class Activity {
  private readonly byConversation = new Map<number, RecordedRequest>();
  private readonly startMs: number;

  /** A response with no end counts as lasting `maxResponseMs`. */
  constructor(
    private readonly clock: Clock & { realMsSince?(ms: number): number },
    private readonly maxResponseMs: number,
  ) {
    this.startMs = clock.now();
  }

  get latest(): RecordedRequest[] {
    return [...this.byConversation.values()];
  }

  note(recorded: RecordedRequest): void {
    this.byConversation.set(recorded.conversation.number, recorded);
  }

  /** The real time since the latest response ended. It is negative while one is on its way. */
  private quietMs(): number {
    let lastMs = this.startMs;
    for (const { traced } of this.byConversation.values()) lastMs = Math.max(lastMs, this.endOf(traced));
    return this.clock.realMsSince?.(lastMs) ?? this.clock.now() - lastMs;
  }

  /** Stops a run in which the agent has been quiet for too long. */
  watch(timeoutMs: number, stop: AbortController): NodeJS.Timeout {
    return setInterval(() => {
      if (this.quietMs() > timeoutMs) stopAgent(stop, { kind: "hang", quietMs: timeoutMs });
    }, WATCH_EVERY_MS).unref();
  }

  /** Whether there has been a conversation, and none is waiting for tools. */
  private isAnswered(): boolean {
    const { latest } = this;
    return latest.length > 0 && latest.every(({ traced }) => endsTurn(traced) || failureOf(traced));
  }

  /** Waits until the agent has been quiet for `doneMs` with its work done, or for `giveUpMs`. Gives which it was. */
  async settled(isDone: () => boolean, doneMs: number, giveUpMs: number, signal: AbortSignal): Promise<boolean> {
    for (; !signal.aborted; await delay(CHECK_EVERY_MS)) {
      const quietMs = this.quietMs();
      if (quietMs >= doneMs && this.isAnswered() && isDone()) return true;
      if (quietMs >= giveUpMs) break;
    }
    return false;
  }

  private endOf({ startMs, pausedMs = 0, endMs }: ModelRequest): number {
    return endMs ?? (startMs ?? 0) + pausedMs + this.maxResponseMs;
  }
}
