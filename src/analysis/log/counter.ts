import type { ModelRequest } from "../../trace/trace.js";
import { directCalls } from "../score.js";
import { roundNoise } from "../statistics.js";
import { addKnown, type Totals, type TrafficTotals } from "./facts.js";

/** Adds up the requests of a log, a model or a conversation. */
export class Counter {
  /** These count the responses that reported no usage, and those that have usage but no price. */
  withoutUsage = 0;
  unpriced = 0;
  /** Responses that ended for tool calls which the log does not list. */
  unlisted = 0;
  private readonly sums: Totals = {
    responses: 0,
    toolResponses: 0,
    toolCalls: 0,
    inputTokens: null,
    outputTokens: null,
    errors: 0,
  };
  private costUsd: number | null = null;
  private rounds = 0;
  private batchedCalls = 0;

  add(request: ModelRequest): void {
    const { sums } = this;
    const { stop, calls, usage, costUsd } = request;
    if (stop === "rejected") {
      sums.errors++;
      return;
    }
    sums.responses++;
    if (calls.length || request.hasUnlistedCalls) sums.toolResponses++;
    if (request.hasUnlistedCalls) this.unlisted++;
    sums.toolCalls = addKnown(sums.toolCalls, calls.length);
    sums.inputTokens = addKnown(sums.inputTokens, usage?.inputTokens);
    sums.outputTokens = addKnown(sums.outputTokens, usage?.outputTokens);
    this.costUsd = addKnown(this.costUsd, costUsd);
    if (!usage) this.withoutUsage++;
    else if (costUsd === null) this.unpriced++;
    const size = directCalls(request).length;
    if (size) this.rounds++;
    this.batchedCalls += size;
  }

  totals(): Totals {
    const { toolCalls } = this.sums;
    return { ...this.sums, toolCalls: this.unlisted && !toolCalls ? null : toolCalls };
  }

  traffic(): TrafficTotals {
    return Object.assign(this.totals(), {
      toolsPerResponse: this.rounds ? roundNoise(this.batchedCalls / this.rounds) : null,
      costUsd: this.costUsd === null ? null : roundNoise(this.costUsd),
    });
  }
}
