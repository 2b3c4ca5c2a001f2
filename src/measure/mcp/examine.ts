import {
  cameInWaves,
  GROUP_SIZES,
  type Group,
  isSteady,
  LARGEST_GROUP,
  leastAtOnce,
  tookTurns,
  usualRange,
} from "./timing.js";

export interface PlannedCall {
  tool: string;
  input: unknown;
}

export interface TimedAnswer {
  /** From when the calls were sent, less the way to the server and back. */
  ms: number;
  error?: string;
}

export interface Bench {
  /** Sends calls at the same moment. `expectedMs` is how long they may need if they take turns. */
  send(calls: PlannedCall[], expectedMs: number): Promise<TimedAnswer[]>;
  /** A call that takes less than this cannot be told from the noise. */
  minMs: number;
}

export type Concurrency =
  /** `partly`: the calls overlapped, but not fully, and no steady limit explains that. */
  | { kind: "free" | "serial" | "partly" }
  | { kind: "limited"; limit: number }
  | { kind: "busy"; limit: number; error: string }
  | { kind: "quick" | "cached" | "varied" }
  | { kind: "refused" | "flaky"; error: string };

const MAX_ALONE = 7;
const EXTRA_ROUNDS = 2;
/** How closely a group must fit a limit: to claim it at all, and to take one group's word for it. */
const FIT = { claim: 0.4, shortcut: 0.15 };
const SAYS_BUSY = /busy|concurren|in progress|already|too many|lock|in use|429|overlap|at a time|at once|capacity/i;
const SAYS_RATE = /rate.?limit|quota|(per |\/)(sec|min|hour|day)/i;
const SAYS_OVERLAP = /concurren|simultaneous|parallel|in progress|in.flight|overlap|at a time|at once/i;

/** A rate limit also refuses a group and then accepts a call alone, but it counts calls whether or not they overlap. */
const isRateLimit = (error = ""): boolean => SAYS_RATE.test(error) && !SAYS_OVERLAP.test(error);

/** Ends an examination early. */
class Settled {
  constructor(readonly behaviour: Concurrency) {}
}

/** Times one tool alone and in groups, until its behaviour is clear. */
export class Examination {
  readonly aloneMs: number[] = [];
  readonly groups: Group[] = [];
  /** How many calls were last sent together. */
  lastSent = 0;
  private used = 0;

  constructor(
    private readonly bench: Bench,
    readonly tool: string,
    private readonly inputs: readonly unknown[],
  ) {}

  get lowMs(): number {
    return usualRange(this.aloneMs).lowMs;
  }

  nextCall(): PlannedCall {
    return { tool: this.tool, input: this.inputs[this.used++ % this.inputs.length] };
  }

  /** `likely` is how another tool of the server behaved. One group that agrees with it is then enough. */
  async run(likely?: Concurrency): Promise<Concurrency> {
    try {
      await this.timeAlone();
      return (likely && (await this.tryShortcut(likely))) ?? (await this.climb());
    } catch (error) {
      if (error instanceof Settled) return error.behaviour;
      throw error;
    }
  }

  private async tryShortcut(likely: Concurrency): Promise<Concurrency | undefined> {
    if (likely.kind === "busy") return void (await this.timeGroup(likely.limit + 1, 1));
    const limit = likely.kind === "serial" ? 1 : likely.kind === "limited" ? likely.limit : undefined;
    if (limit)
      return cameInWaves(await this.timeGroup(limit + 1), this.lowMs, limit, FIT.shortcut) ? likely : undefined;
    if (likely.kind !== "free" || !this.isFull(await this.timeGroup(LARGEST_GROUP))) return undefined;
    await this.timeAlone();
    await this.steady();
    return this.groups.every((group) => this.isFull(group)) ? likely : undefined;
  }

  /** Doubles the group until the largest overlaps fully, or two in a row do not. */
  private async climb(): Promise<Concurrency> {
    const climbed: Group[] = [];
    const isDone = (): boolean => {
      const [last, before] = [climbed.at(-1), climbed.at(-2)];
      if (!last || !before) return false;
      return this.isFull(last) ? last.size === LARGEST_GROUP : !this.isFull(before);
    };
    while (!isDone()) {
      const group = await this.timeGroup(GROUP_SIZES[climbed.length] ?? LARGEST_GROUP);
      climbed.push(group);
      if (this.isFull(group) && group.size < LARGEST_GROUP) continue;
      // The tool may have become quicker through a cache, or slower.
      await this.timeAlone();
      await this.steady();
    }
    // An unclear result may be due to a busy moment, and further times can only bring it nearer to the truth.
    for (let left = EXTRA_ROUNDS; left > 0 && this.judge().kind === "partly"; left--) {
      await this.timeGroup(LARGEST_GROUP);
      await this.timeAlone();
      await this.steady();
    }
    return this.judge();
  }

  private judge(): Concurrency {
    const { groups, lowMs } = this;
    const limit = Math.max(...groups.map((group) => leastAtOnce(group, lowMs)));
    if (limit === LARGEST_GROUP) return { kind: "free" };
    if (limit === 1) return { kind: "serial" };
    // A lock around part of the work also makes the calls end in steps. Under a limit, the first ones do not wait.
    if (!groups.some(({ endsMs }) => isSteady(lowMs, endsMs[limit - 1] ?? Number.POSITIVE_INFINITY)))
      return { kind: "partly" };
    const beyond = groups.filter((group) => group.size > limit && leastAtOnce(group, lowMs) === limit);
    // A busy machine blurs the waves, but it does not make groups of different sizes show the same limit.
    const sizes = new Set(beyond.map(({ size }) => size));
    const inWaves = beyond.filter((group) => cameInWaves(group, lowMs, limit, FIT.claim));
    return sizes.size >= 2 || inWaves.length >= 2 ? { kind: "limited", limit } : { kind: "partly" };
  }

  private isFull(group: Group): boolean {
    return leastAtOnce(group, this.lowMs) === group.size;
  }

  /** Takes more times alone until they agree. */
  private async steady(): Promise<void> {
    for (let range = usualRange(this.aloneMs); !isSteady(range.lowMs, range.highMs); range = usualRange(this.aloneMs)) {
      if (this.aloneMs.length >= MAX_ALONE) throw new Settled({ kind: "varied" });
      await this.timeAlone();
    }
    // A call in a group cannot be much quicker than a call alone, unless it had less to do.
    if (this.groups.some(({ endsMs: [firstMs = this.lowMs] }) => !isSteady(firstMs, this.lowMs)))
      throw new Settled({ kind: "varied" });
  }

  private async timeAlone(call = this.nextCall()): Promise<void> {
    const { ms, error } = (await this.send([call]))[0] as TimedAnswer;
    if (error !== undefined) throw new Settled({ kind: this.aloneMs.length ? "flaky" : "refused", error });
    this.aloneMs.push(ms);
    if (ms >= this.bench.minMs) return;
    throw new Settled({ kind: (this.aloneMs[0] as number) > 2 * this.bench.minMs ? "cached" : "quick" });
  }

  /** Returns a group with no refusal. A refusal is due to overlap if it repeats, and the same call succeeds alone. */
  private async timeGroup(size: number, repeats?: number): Promise<Group> {
    const refused: Group[] = [];
    for (;;) {
      const calls = Array.from({ length: size }, () => this.nextCall());
      const answers = await this.send(calls);
      const endsMs = answers.flatMap(({ ms, error }) => (error === undefined ? ms : [])).sort((a, b) => a - b);
      const group = { size, endsMs, refusals: answers.flatMap(({ error }) => error ?? []) };
      const [error] = group.refusals;
      if (refused[0] && refused[0].endsMs.length !== endsMs.length && !(error && SAYS_BUSY.test(error)))
        throw new Settled({ kind: "flaky", error: refused[0].refusals[0] as string });
      if (error === undefined) {
        this.groups.push(group);
        return group;
      }
      if (isRateLimit(error)) throw new Settled({ kind: "flaky", error });
      refused.push(group);
      const again = calls[answers.findIndex((answer) => answer.error !== undefined)];
      const saysBusy = SAYS_BUSY.test(error);
      for (let count = saysBusy ? 1 : 2; count > 0; count--) await this.timeAlone(again);
      if (refused.length < (saysBusy ? (repeats ?? 2) : 3)) continue;
      this.groups.push(group);
      throw new Settled({ kind: "busy", limit: Math.max(1, ...refused.map((each) => each.endsMs.length)), error });
    }
  }

  private send(calls: PlannedCall[]): Promise<TimedAnswer[]> {
    this.lastSent = calls.length;
    return this.bench.send(calls, calls.length * Math.max(0, ...this.aloneMs));
  }
}

export interface Examined {
  examination: Examination;
  behaviour: Concurrency;
}

export interface Mixed {
  kind: "overlapped" | "serial" | "busy" | "unclear";
  tools: string[];
  /** The sum of their times alone. */
  aloneMs: number;
  togetherMs: number;
  error?: string;
}

const MAX_TOOLS = 4;
/** Beside a tool that takes this many times as long, a call's time is lost in the other's variation. */
const MAX_RATIO = 4;

const overlaps = ({ behaviour }: Examined): boolean => ["free", "limited", "partly"].includes(behaviour.kind);
const fails = ({ behaviour }: Examined): boolean => behaviour.kind === "serial" || behaviour.kind === "busy";

/** The quickest tools, at least two, that take similar times. */
function similar(examined: Examined[], most: number): Examined[] | undefined {
  const timeOf = ({ examination }: Examined): number => examination.lowMs;
  const sorted = examined.toSorted((a, b) => timeOf(a) - timeOf(b));
  return sorted
    .map((first, index) =>
      sorted.slice(index, index + most).filter((each) => timeOf(each) <= MAX_RATIO * timeOf(first)),
    )
    .find(({ length }) => length > 1);
}

/** Chooses different tools to send together. Those whose own calls overlap come first, since a shared lock would be a new finding. */
export function chooseMixed(examined: Examined[]): Examined[] | undefined {
  const judged = examined.filter((each) => overlaps(each) || fails(each));
  return similar(judged.filter(overlaps), MAX_TOOLS) ?? similar(judged.filter(fails), 2) ?? similar(judged, 2);
}

/** Sends one call of each tool at the same moment. A bad result must repeat, unless each tool has had one already. */
export async function timeMixed(bench: Bench, chosen: Examined[]): Promise<Mixed> {
  const times = chosen.map(({ examination }) => examination.lowMs);
  const aloneMs = times.reduce((sum, ms) => sum + ms);
  const once = async (): Promise<Mixed> => {
    const calls = chosen.map(({ examination }) => examination.nextCall());
    const answers = await bench.send(calls, aloneMs);
    const togetherMs = Math.max(...answers.map(({ ms }) => ms));
    const facts = { tools: calls.map(({ tool }) => tool), aloneMs, togetherMs };
    const refused = answers.findIndex(({ error }) => error !== undefined);
    if (refused >= 0) {
      const [alone] = await bench.send(calls.slice(refused, refused + 1), aloneMs);
      const error = answers[refused]?.error;
      return { ...facts, kind: alone?.error === undefined && !isRateLimit(error) ? "busy" : "unclear", error };
    }
    if (answers.some(({ ms }, index) => !isSteady(ms, times[index] as number))) return { ...facts, kind: "unclear" };
    return { ...facts, kind: tookTurns(times, togetherMs) ? "serial" : "overlapped" };
  };
  const first = await once();
  for (let left = chosen.every(fails) ? 0 : 2; left > 0 && first.kind !== "overlapped"; left--) {
    const next = await once();
    if (next.kind !== first.kind) return next.kind === "overlapped" ? next : { ...next, kind: "unclear" };
  }
  return first;
}
