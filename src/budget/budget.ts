import { EventEmitter, once } from "node:events";
import { costAtMost } from "../api/cost.js";
import type { Price, PriceList } from "../api/prices.js";
import { plainUsage } from "../api/usage.js";
import { RunStopped } from "../base/errors.js";
import { formatUsd, listOf, plural } from "../base/format.js";
import { getOrAdd, present } from "../base/lists.js";
import type { BudgetLimits } from "../trace/run.js";
import { type BilledRequest, type BilledResponse, estimateUnreported } from "./billing.js";

export const DEFAULT_MAX_COST = 2;
export const DEFAULT_REQUEST_CAP = 200;

/** Other requests wait at most this long to learn what a request in flight costs. */
const MAX_BLOCKING_MS = 5_000;
/** Frameworks ask for the most output that a model allows. Few responses are longer than this. */
const LONG_OUTPUT_TOKENS = 2_000;
/** A sum that is over the budget by less than this is over it only by floating-point error. */
const ROUNDING_USD = 1e-12;

/** Reports how a request ended. A request that the API rejected is free. */
export type Settle = (response: BilledResponse | "free") => void;

/** One trial's access to the budget. */
export interface TrialBudget {
  /** Waits until the request may be sent, or throws `RunStopped` if it never may. */
  admit(request: BilledRequest): Promise<Settle>;
}

interface Spending {
  usd: number;
  unpriced: number;
}

/** The requests to one model, or to one other endpoint. */
interface ModelSpending {
  /** For an alias, the price is learned from the model that a response names. */
  price: Price | null;
  responses: number;
  totalUsd: number;
  maxUsd: number;
}

interface InFlight {
  account: ModelSpending;
  likelyUsd: number;
  ceilingUsd: number;
  isBlocking: boolean;
}

export function unpricedAdvice(name: string): string {
  return `${name} has no known price, so --max-cost cannot be enforced. Give it a price with --prices, or use --request-cap in place of --max-cost.`;
}

/** Enforces a run's budget. The bill can exceed it only by the cost of the requests in flight. */
export class Budget {
  readonly maxCostUsd: number;
  readonly requestCap: number;
  readonly spent: Spending = { usd: 0, unpriced: 0 };
  /** The limit that stopped the run. */
  reached: BudgetLimits | undefined;
  /** The expected number of requests in a trial. It is used until the first trial has finished. */
  requestsPerTrial = 0;
  private readonly estimated = { requests: 0, usd: 0 };
  private readonly otherEndpoints = new Map<string, number>();
  private readonly accounts = new Map<string, ModelSpending>();
  private readonly inFlight = new Set<InFlight>();
  /** Oldest first. */
  private readonly openTrials = new Set<Spending>();
  private readonly finished = { trials: 0, usd: 0, unpriced: 0 };
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly limits: BudgetLimits,
    private readonly prices: PriceList,
    /** For a recording, whose times would be wrong if requests waited for each other while there is money left. */
    private readonly avoidsWaits = false,
  ) {
    this.maxCostUsd = limits.maxCost ?? DEFAULT_MAX_COST;
    this.requestCap = limits.requestCap ?? DEFAULT_REQUEST_CAP;
  }

  async forTrial<Result>(run: (budget: TrialBudget) => Promise<Result>): Promise<Result> {
    const trial = { usd: 0, unpriced: 0 };
    this.openTrials.add(trial);
    try {
      const result = await run({ admit: (request) => this.admit(request, trial) });
      this.finished.trials++;
      this.finished.usd += trial.usd;
      this.finished.unpriced += trial.unpriced;
      return result;
    } finally {
      this.openTrials.delete(trial);
      this.changes.emit("change");
    }
  }

  /** Notes on what the amount spent leaves out or only estimates. */
  notes(): string[] {
    const { estimated, spent, otherEndpoints } = this;
    const others = [...otherEndpoints].map(([path, count]) => `${plural(count, "request")} to ${path}`);
    return present([
      others.length > 0 &&
        `The agent also sent ${listOf(others)}. They count against the budget, but belong to no trial.`,
      estimated.requests > 0 &&
        `The amount spent includes ${formatUsd(estimated.usd)} for ${plural(estimated.requests, "request")} that broke off or reported no usage. That estimate is on the high side.`,
      spent.unpriced > 0 &&
        `The amount spent is unknown, because ${plural(spent.unpriced, "request")} had no price.${spent.usd ? ` The others cost ${formatUsd(spent.usd)}.` : ""}`,
    ]);
  }

  private async admit(request: BilledRequest, trial: Spending): Promise<Settle> {
    const name = present([request.endpoint, request.model]).join(" with ");
    const newAccount = (): ModelSpending => ({
      price: this.prices(request.model),
      responses: 0,
      totalUsd: 0,
      maxUsd: 0,
    });
    const account = getOrAdd(this.accounts, name, newAccount);
    for (;;) {
      const { price, totalUsd, responses, maxUsd } = account;
      const costOf = (input: number, output: number): number =>
        price ? costAtMost(plainUsage(input, output), price) : 0;
      const likelyUsd = Math.max(costOf(request.inputTokens, 0), totalUsd / (responses || 1));
      const maxOutput = Math.min(
        request.maxOutputTokens,
        this.avoidsWaits ? LONG_OUTPUT_TOKENS : Number.POSITIVE_INFINITY,
      );
      // Twice the estimated input covers the error of that estimate, and the most expensive cache write.
      const ceilingUsd = Math.max(costOf(2 * request.inputTokens, maxOutput), maxUsd);
      const flight = { account, likelyUsd, ceilingUsd, isBlocking: true };
      this.checkLimits(name, flight);
      if (this.hasRoomFor(flight) && this.olderTrialsCanFinish(trial)) return this.send(request, flight, trial);
      await once(this.changes, "change");
    }
  }

  private checkLimits(name: string, { account, likelyUsd }: InFlight): void {
    const { maxCostUsd, requestCap, spent } = this;
    if (spent.usd + likelyUsd > maxCostUsd + ROUNDING_USD) {
      this.reached = { maxCost: maxCostUsd };
      const [limit, used] = [formatUsd(maxCostUsd), formatUsd(spent.usd)];
      throw new RunStopped(`The budget of ${limit} (--max-cost) ran out, with ${used} spent.`);
    }
    if (account.price) return;
    if (account.responses && this.limits.maxCost !== undefined) throw new RunStopped(unpricedAdvice(name));
    if (spent.unpriced >= requestCap) {
      this.reached = { requestCap };
      throw new RunStopped(`The cap of ${plural(requestCap, "request")} with no price (--request-cap) was reached.`);
    }
  }

  private hasRoomFor(next: InFlight): boolean {
    const others = [...this.inFlight];
    const fits = (amount: "likelyUsd" | "ceilingUsd"): boolean =>
      others.reduce((sum, other) => sum + other[amount], this.spent.usd + next[amount]) <=
      this.maxCostUsd + ROUNDING_USD;
    const { account } = next;
    const isUnpriced = (other: InFlight): boolean => !other.account.price;
    if (isUnpriced(next) && this.spent.unpriced + others.filter(isUnpriced).length >= this.requestCap) return false;
    // Until a model's first response, it is not known what a request costs, or whether the key works.
    const mustWait = (other: InFlight): boolean =>
      (other.isBlocking && !this.avoidsWaits) || (isUnpriced(next) && this.limits.maxCost !== undefined);
    if (!account.responses && others.some((other) => other.account === account && mustWait(other))) return false;
    return fits("ceilingUsd") || (!others.some((other) => other.isBlocking) && fits("likelyUsd"));
  }

  /** Near the end of the budget, trials run one at a time, so that no money goes to trials that cannot finish. */
  private olderTrialsCanFinish(trial: Spending): boolean {
    const responses = [...this.accounts.values()].reduce((sum, account) => sum + account.responses, 0);
    const trials = [...this.openTrials];
    const ahead = trials.slice(0, trials.indexOf(trial) + 1);
    const fits = (unit: keyof Spending, limit: number): boolean => {
      const { finished, spent, requestsPerTrial } = this;
      const perTrial = finished.trials
        ? finished[unit] / finished.trials
        : (requestsPerTrial * spent[unit]) / (responses || 1);
      return ahead.reduce((sum, other) => sum + Math.max(0, perTrial - other[unit]), spent[unit]) <= limit;
    };
    return ahead.length < 2 || (fits("usd", this.maxCostUsd) && fits("unpriced", this.requestCap));
  }

  private send(request: BilledRequest, flight: InFlight, trial: Spending): Settle {
    const startMs = performance.now();
    this.inFlight.add(flight);
    const timer = setTimeout(() => {
      flight.isBlocking = false;
      this.changes.emit("change");
    }, MAX_BLOCKING_MS);
    return (response) => {
      clearTimeout(timer);
      if (this.inFlight.delete(flight) && response !== "free") {
        const usd = this.charge(request, response, flight.account, performance.now() - startMs);
        for (const total of [this.spent, trial]) {
          total.usd += usd;
          if (!flight.account.price) total.unpriced++;
        }
      }
      this.changes.emit("change");
    };
  }

  private charge(request: BilledRequest, response: BilledResponse, account: ModelSpending, elapsedMs: number): number {
    const { endpoint } = request;
    if (endpoint) this.otherEndpoints.set(endpoint, (this.otherEndpoints.get(endpoint) ?? 0) + 1);
    if (response.model) account.price = this.prices(request.model, response.model);
    const reported = response.isComplete && response.usage;
    const usd = account.price
      ? costAtMost(reported || estimateUnreported(request, response, elapsedMs), account.price, this.prices)
      : 0;
    if (account.price && !reported) {
      this.estimated.requests++;
      this.estimated.usd += usd;
    }
    account.responses++;
    account.totalUsd += usd;
    account.maxUsd = Math.max(account.maxUsd, usd);
    return usd;
  }
}
