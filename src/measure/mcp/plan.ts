import { clip } from "../../base/format.js";
import { TraceBuilder } from "../../trace/builder.js";
import type { Trace } from "../../trace/trace.js";
import {
  type ComparedResult,
  MAX_EXPLAINING_RUNS,
  ResultComparison,
  type ResultDifference,
  type RunResults,
} from "../results/comparison.js";

/** The fixed plan of `check --mcp`: calls alone, calls in groups, and the same calls both ways to compare the answers. */

export interface PlannedCall {
  tool: string;
  input: unknown;
}

/** `ms` is from when the calls were sent, less the way to the server and back. */
export type TimedAnswer = ComparedResult & { ms: number };

/** Sends calls at the same moment. `expectedMs` is how long they may need if they take turns. */
export type SendCalls = (calls: PlannedCall[], expectedMs: number) => Promise<TimedAnswer[]>;

const ALONE_CALLS = 3;
export const LARGEST_GROUP = 8;
/** A busy machine can only add time, so a slow group must repeat. */
const GROUP_SIZES = [2, 4, LARGEST_GROUP, LARGEST_GROUP];
const TOGETHER_RUNS = 2;
const MAX_REFUSAL_LENGTH = 300;

/** The most calls in one line of the report card, and the most that it may add to explain a difference. */
export const PLANNED_CALLS = {
  usual: GROUP_SIZES.reduce((sum, size) => sum + size) + ALONE_CALLS * (1 + TOGETHER_RUNS) + 1,
  further: (MAX_EXPLAINING_RUNS + 1 + TOGETHER_RUNS) * LARGEST_GROUP,
};
/** The line of different tools stays within the usual number of calls. */
export const MAX_MIXED_TOOLS = 4;

/** In the trace, the calls that are timed are one conversation. The others repeat inputs, which a cache could answer. */
export const TIMED = 0;
const COMPARED = 1;

const SAYS_BUSY = /busy|concurren|in progress|already|too many|lock|in use|429|overlap|at a time|at once|capacity/i;
const SAYS_RATE = /rate.?limit|quota|(per |\/)(sec|min|hour|day)/i;
const SAYS_OVERLAP = /concurren|simultaneous|parallel|in progress|in.flight|overlap|at a time|at once/i;

export const saysBusy = (error: string): boolean => SAYS_BUSY.test(error);
/** A rate limit also refuses a group and then accepts a call alone, but it counts calls whether or not they overlap. */
const isRateLimit = ({ isError, text }: ComparedResult): boolean =>
  isError && SAYS_RATE.test(text) && !SAYS_OVERLAP.test(text);

/** What one line of the report card rests on. Each request of the trace is one sending of calls. */
export interface ServerTrial {
  trace: Trace;
  /** What differed between alone and together. Each key is an index into `compared`. */
  differences: ResultDifference[];
  compared: PlannedCall[];
}

export class ServerPlan {
  /** How many calls were last sent together. */
  lastSent = 0;
  private readonly builder = new TraceBuilder();
  private nowMs = 0;
  private longestAloneMs = 0;
  private hasMetRateLimit = false;

  /** `limit` is the server's declared limit. It may refuse the calls beyond that as busy. */
  constructor(
    private readonly send: SendCalls,
    private readonly limit = Number.POSITIVE_INFINITY,
  ) {}

  /** Each timed call gets the next input, so that a cache cannot answer it. */
  async ofTool(tool: string, all: readonly unknown[]): Promise<ServerTrial> {
    let [inputs, used] = [all, 0];
    const next = (count: number): PlannedCall[] =>
      Array.from({ length: count }, () => ({ tool, input: inputs[used++ % inputs.length] }));
    const first = next(ALONE_CALLS);
    const plainest = await this.alone(first, TIMED, ["0"]);
    if (plainest.get("0")?.isError) return this.trial();
    const answers = new Map([...plainest, ...(await this.alone(first, TIMED, ["1", "2"]))]);
    const accepted = first.filter((_, index) => !answers.get(`${index}`)?.isError);
    // The tool may accept only the plainest of the inputs.
    if (accepted.length < first.length) inputs = accepted.map(({ input }) => input);
    const failed = await this.groups(GROUP_SIZES.map(next));
    await this.alone(next(1), TIMED);
    return failed || inputs !== all ? this.compare(failed ?? next(ALONE_CALLS)) : this.compare(first, answers);
  }

  /** `sets` has five lists with one call of each tool. */
  async ofTools(sets: PlannedCall[][]): Promise<ServerTrial> {
    const [first = [], ...others] = sets.slice(0, ALONE_CALLS);
    const answers = await this.alone(first, TIMED);
    await this.alone(others.flat(), TIMED);
    const failed = await this.groups(sets.slice(ALONE_CALLS));
    return failed ? this.compare(failed) : this.compare(first, answers);
  }

  /** `known` are the calls' answers alone, if they have been sent so. */
  async compare(calls: PlannedCall[], known?: RunResults): Promise<ServerTrial> {
    if (this.hasMetRateLimit) return this.trial();
    const comparison = new ResultComparison();
    const together = (): Promise<RunResults> => this.together(calls, COMPARED);
    comparison.addAlone(known ?? (await this.alone(calls, COMPARED)));
    for (let run = 0; run < TOGETHER_RUNS; run++) comparison.addTogether(await together());
    const differences = await comparison.explain(async (kind, keys) => {
      if (this.hasMetRateLimit) return new Map();
      return kind === "alone" ? this.alone(calls, COMPARED, keys) : together();
    });
    return this.hasMetRateLimit ? this.trial() : this.trial(differences, calls);
  }

  private trial(differences: ResultDifference[] = [], compared: PlannedCall[] = []): ServerTrial {
    return { trace: this.builder.build(), differences, compared };
  }

  /** Gives the first group in which a call failed. */
  private async groups(groups: PlannedCall[][]): Promise<PlannedCall[] | undefined> {
    let failed: PlannedCall[] | undefined;
    for (const calls of groups) {
      if (this.hasMetRateLimit) break;
      const answers = await this.together(calls, TIMED);
      if ([...answers.values()].some(({ isError }) => isError)) failed ??= calls;
    }
    return failed;
  }

  private async alone(calls: PlannedCall[], conversation: number, keys?: string[]): Promise<RunResults> {
    const answers = new Map<string, ComparedResult>();
    for (const [index, call] of calls.entries()) {
      if (keys && !keys.includes(`${index}`)) continue;
      const [answer] = (await this.together([call], conversation)).values();
      answers.set(`${index}`, answer as TimedAnswer);
      this.longestAloneMs = Math.max(this.longestAloneMs, answer?.ms ?? 0);
    }
    return answers;
  }

  private async together(calls: PlannedCall[], conversation: number): Promise<Map<string, TimedAnswer>> {
    const { builder, nowMs: startMs } = this;
    this.lastSent = calls.length;
    const answers = await this.send(calls, calls.length * this.longestAloneMs);
    const request = builder.request({ conversation, startMs, parent: null });
    builder.response(request, { endMs: startMs, stop: "tool_use" });
    const results = new Map<string, TimedAnswer>();
    for (const [index, answer] of answers.entries()) {
      const { ms, isError, text } = answer;
      const { tool: name, input } = calls[index] as PlannedCall;
      const call = builder.call(request, { id: `${index}`, name, input }, startMs, () => ({
        input,
        expected: null,
        effect: "read",
      }));
      const isBeyondLimit = isError && calls.length > this.limit && saysBusy(text);
      const outcome = isBeyondLimit ? "skipped" : isError ? "error" : "ok";
      builder.tool(call, {
        startMs,
        endMs: startMs + ms,
        outcome,
        error: isError ? clip(text, MAX_REFUSAL_LENGTH) : undefined,
      });
      if (!isBeyondLimit) results.set(`${index}`, answer);
      this.hasMetRateLimit ||= isRateLimit(answer);
      this.nowMs = Math.max(this.nowMs, startMs + ms);
    }
    return results;
  }
}
