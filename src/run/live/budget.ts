import { estimateUsage } from "../../api/tokens.js";
import type { ApiRequest } from "../../api/wire.js";
import { formatUsd } from "../../base/words.js";
import { costAtMost, type PriceList, plainUsage, type Usage } from "../../models/prices.js";
import { RunStopped } from "../trials.js";

export const DEFAULT_MAX_COST = 2;
export const DEFAULT_REQUEST_CAP = 200;

/** Reserved for a request that sets no limit on its output. */
const UNLIMITED_OUTPUT = 32_000;
/** Charged for a response that does not say what it used. */
const UNREPORTED_OUTPUT = 1_000;

/** The estimate of a trial leaves out thinking, which can be most of its cost. */
const ESTIMATE_MARGIN = 5;

/** Reports how a request ended: with its usage; billed for an unknown amount; or refused, which is free. */
export type Settle = (usage: Usage | "unknown" | "free") => void;

interface Account {
  inFlight: number;
  answered: number;
  totalUsd: number;
  mostUsd: number;
}

/** Holds a run to its budget. Requests in flight count at the most that they could cost. */
export class Budget {
  spentUsd = 0;
  unpricedRequests = 0;
  /** Requests charged at an estimate, because they broke off or did not say what they used. */
  guessedRequests = 0;
  private reservedUsd = 0;
  private inFlight = 0;
  private waiting: (() => void)[] = [];
  private readonly accounts = new Map<string, Account>();

  constructor(
    readonly maxCostUsd: number,
    readonly requestCap: number,
    private readonly prices: PriceList,
  ) {}

  /** Waits until the request may be sent, or throws if it never may. */
  async admit(request: ApiRequest): Promise<Settle> {
    const price = this.prices(request.model);
    const account = this.accounts.get(request.model) ?? { inFlight: 0, answered: 0, totalUsd: 0, mostUsd: 0 };
    this.accounts.set(request.model, account);
    const { inputTokens } = estimateUsage(request, 0);
    const costOf = (usage: Usage): number => (price ? costAtMost(usage, price) : 0);
    // Twice the estimated input covers its error, and the dearest cache write.
    const ceilingUsd = costOf(plainUsage(2 * inputTokens, request.maxTokens ?? UNLIMITED_OUTPUT));

    let reserveUsd: number;
    for (;;) {
      const likelyUsd = Math.max(costOf(plainUsage(inputTokens, 0)), account.totalUsd / (account.answered || 1));
      if (this.spentUsd + likelyUsd > this.maxCostUsd + 1e-12) {
        throw new RunStopped(
          `The budget of ${formatUsd(this.maxCostUsd)} (--max-cost) ran out, with ${formatUsd(this.spentUsd)} spent.`,
        );
      }
      if (!price && this.unpricedRequests >= this.requestCap) {
        throw new RunStopped(`The cap of ${this.requestCap} requests to unpriced models (--request-cap) was reached.`);
      }
      reserveUsd = Math.max(ceilingUsd, account.mostUsd);
      const fits = this.spentUsd + this.reservedUsd + reserveUsd <= this.maxCostUsd;
      // Until a model has answered once, neither its cost nor the key is known to be as hoped.
      const isTried = account.answered > 0 || account.inFlight === 0;
      if (this.inFlight === 0 || (fits && isTried)) break;
      await new Promise<void>((resolve) => this.waiting.push(resolve));
    }

    this.inFlight++;
    account.inFlight++;
    this.reservedUsd += reserveUsd;
    if (!price) this.unpricedRequests++;
    return (usage) => {
      this.inFlight--;
      account.inFlight--;
      this.reservedUsd -= reserveUsd;
      if (usage !== "free") {
        const usd = costOf(
          usage === "unknown"
            ? plainUsage(inputTokens, Math.min(UNREPORTED_OUTPUT, request.maxTokens ?? UNLIMITED_OUTPUT))
            : usage,
        );
        this.spentUsd += usd;
        if (price && usage === "unknown") this.guessedRequests++;
        account.answered++;
        account.totalUsd += usd;
        account.mostUsd = Math.max(account.mostUsd, usd);
      }
      for (const wake of this.waiting.splice(0)) wake();
    };
  }

  /** Whether that many more trials are likely to fit. Near the end they go one at a time, so that few are cut short. */
  hasRoomFor(trials: number, finished: number, estimateUsd: number): boolean {
    const each = finished ? this.spentUsd / finished : estimateUsd * ESTIMATE_MARGIN;
    const requestsEach = finished ? this.unpricedRequests / finished : 0;
    return (
      this.spentUsd + trials * each <= this.maxCostUsd &&
      this.unpricedRequests + trials * requestsEach <= this.requestCap
    );
  }
}
