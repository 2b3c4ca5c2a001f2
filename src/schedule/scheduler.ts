import type { AsyncLocalStorage } from "node:async_hooks";
import type { Invocation } from "../api/frameworks/invocations.js";
import { getOrAdd } from "../base/lists.js";
import { NOT_EXECUTED, TIMED_OUT } from "./batch.js";
import { type Access, conflicts, Schedule } from "./schedule.js";

/**
 * Gives each conversation a queue, and each call its turn in it. Calls whose conversation is unknown share a queue, in
 * which nothing is ever refused, since the failure may have been another user's.
 */

export interface ScheduledCall extends Access, Invocation {
  name: string;
  run(): Promise<unknown>;
  /** Never rejects. */
  hasFailed(result: unknown): Promise<boolean>;
}

/** The tool did not run, or ran out of time. */
export class NoResult extends Error {}

/**
 * Where a framework does not name the response, a write's failure is reported this late. The model cannot have seen it
 * yet, so the calls that arrive meanwhile were asked for with the write.
 */
const LATE_CALLS_MS = 50;
/** Later writes wait this long, or for the timeout again if that is longer, for a write that timed out and still runs. */
const MIN_OVERDUE_WAIT_MS = 5000;

/** The writes that failed or were not run, among calls that the model asked for together. */
type Failures = { write: Access; reason: string }[];

class Queue {
  /** The calls that still need this queue. */
  size = 0;
  /** For the calls that arrive now, if their response is not named. */
  failures: Failures = [];
  /** The writes that timed out and still run. Each promise settles when its write ends, or is waited for no longer. */
  readonly overdue = new Map<ScheduledCall, Promise<unknown>>();
  /** The queues of the calls that this one's tools make. In this queue, they would wait for their own callers. */
  readonly nested = new Map<unknown, Queue>();
  private readonly schedule: Schedule<Access & { begin(): void }>;

  constructor(limit: number) {
    this.schedule = new Schedule(limit);
  }

  /** Resolves when the call may start, to a function that ends its turn. */
  turnOf({ effect, resource }: Access): Promise<() => void> {
    return new Promise((resolve) => {
      const end = (): void => {
        this.schedule.end(turn);
        this.beginTurns();
      };
      const turn = { effect, resource, begin: () => resolve(end) };
      this.schedule.add(turn);
      this.beginTurns();
    });
  }

  /** Waits for the overdue writes in the way of a call, and says why it cannot run if that was in vain. */
  async waitForOverdue(call: Access): Promise<string | undefined> {
    for (const [write, wait] of this.overdue) {
      if (call.effect === "read" || !conflicts(write, call)) continue;
      await wait;
      if (this.overdue.has(write)) return `an earlier call to ${write.name} timed out, and is still running`;
    }
    return undefined;
  }

  private beginTurns(): void {
    for (let turn = this.schedule.start(); turn; turn = this.schedule.start()) turn.begin();
  }
}

type Settlers = Record<"resolve" | "reject", (value: unknown) => void>;
type Started = { result: Promise<unknown>; ended: Promise<void>; overruns: Promise<boolean> };

/** A call whose tool has started. */
interface Running {
  scheduler: Scheduler;
  queue: Queue;
  /** Its own work and the calls that it has made, as far as they have not ended. */
  unfinished: Set<Promise<unknown>>;
  timeout: AbortController | undefined;
}

/** One for all schedulers, because on Node 20 each slows every promise, and is never freed. A browser has none. */
const Storage = globalThis.process?.getBuiltinModule?.("async_hooks")?.AsyncLocalStorage;
const current: AsyncLocalStorage<Running[]> | undefined = Storage && new Storage();

/** The calls within which this code runs. Async context outlives a call, in its timers and sockets, so some may have ended. */
const callers = (): Running[] => current?.getStore()?.filter(({ unfinished }) => unfinished.size) ?? [];

/** Within a tool that was scheduled with `timeoutMs`, the signal that aborts when its time is up. */
export function timeoutSignal(): AbortSignal | undefined {
  return current?.getStore()?.at(-1)?.timeout?.signal;
}

/** Whether the work is still going on after this time. */
function outlasts(work: Promise<unknown>, ms: number | undefined): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = ms === undefined ? undefined : setTimeout(resolve, ms, true);
    void work.then(() => {
      clearTimeout(timer);
      resolve(false);
    });
  });
}

/** A promise that never rejects stays in `unfinished` until it settles. */
function track({ unfinished }: Running, work: Promise<unknown>): void {
  unfinished.add(work);
  void work.then(() => unfinished.delete(work));
}

async function endOf({ unfinished }: Running): Promise<void> {
  // A set's iterator also reaches what is added on the way.
  for (const work of unfinished) await work;
}

export class Scheduler {
  private readonly queues = new Map<unknown, Queue>();
  private readonly responses = new WeakMap<object, { round?: number; callIds: Set<unknown>; failures: Failures }>();

  constructor(
    private readonly limit: number,
    private readonly timeoutMs: number | undefined,
  ) {}

  /** Settles with the tool's own result or error, wherever there is one. */
  schedule(call: ScheduledCall): Promise<unknown> {
    const caller = callers().findLast(({ scheduler }) => scheduler === this);
    const queues = caller?.queue.nested ?? this.queues;
    // The prefix keeps a session apart from a conversation of the same name.
    const key = call.conversation ?? (call.session === undefined ? undefined : `MCP session ${call.session}`);
    const queue = getOrAdd(queues, key, () => new Queue(this.limit));
    queue.size++;
    return new Promise((resolve, reject) => {
      const served = this.serve(call, queue, { resolve, reject }).then(() => --queue.size || queues.delete(key));
      if (caller) track(caller, served);
    });
  }

  private responseFailures({ response }: Invocation): Failures | undefined {
    if (!response) return undefined;
    const { owner, round, callId = Symbol() } = response;
    let known = this.responses.get(owner);
    if (!known || known.round !== round) {
      known = { round, callIds: new Set(), failures: [] };
      this.responses.set(owner, known);
    }
    // An id comes again when its call is retried, and then the first failure must not stop it.
    if (known.callIds.has(callId)) return undefined;
    known.callIds.add(callId);
    return known.failures;
  }

  /** Resolves when the queue is no longer needed for this call, which may be long after the caller has its answer. */
  private async serve(call: ScheduledCall, queue: Queue, answer: Settlers): Promise<void> {
    const isWrite = call.effect === "write";
    const isKnown = call.conversation !== undefined;
    const failures = this.responseFailures(call) ?? (isKnown ? queue.failures : []);
    // Once a write's failure is reported, a call may come from a model that has seen it.
    const startAfresh = (): void => {
      if (isWrite && queue.failures === failures) queue.failures = [];
    };
    const refuse = (error: unknown): void => {
      startAfresh();
      answer.reject(error);
    };

    // A signal of its own, because Node warns when many calls listen to one.
    const signal = call.signal instanceof AbortSignal ? AbortSignal.any([call.signal]) : undefined;
    const cancel = (): void => refuse(signal?.reason);
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);
    const endTurn = await queue.turnOf(call);
    let reason = failures.find(({ write }) => conflicts(write, call))?.reason ?? (await queue.waitForOverdue(call));
    signal?.removeEventListener("abort", cancel);
    if (signal?.aborted) reason ??= `the earlier call to ${call.name} was cancelled`;
    if (reason !== undefined) {
      if (isWrite) failures.push({ write: call, reason });
      refuse(new NoResult(`${NOT_EXECUTED}: ${reason}.`));
      return endTurn();
    }

    const { result, ended, overruns } = this.start(call, queue);
    if (isWrite && (await result.then(call.hasFailed, () => true))) {
      failures.push({ write: call, reason: `the earlier call to ${call.name} failed` });
      if (failures === queue.failures) await new Promise((resolve) => setTimeout(resolve, LATE_CALLS_MS));
      startAfresh();
    }
    answer.resolve(result);

    // The turn lasts until the calls that the tool made have ended too, even if it did not wait for them.
    if (!((await overruns) && isWrite)) return endTurn();
    const wait = outlasts(ended, Math.max(this.timeoutMs ?? 0, MIN_OVERDUE_WAIT_MS));
    // In a shared queue it is given up for dead after the wait, or it would stop every user's writes for good.
    const gone = (isKnown ? ended : wait).then(() => queue.overdue.delete(call));
    queue.overdue.set(call, Promise.race([gone, wait]));
    endTurn();
    await gone;
  }

  /** `result` rejects at the timeout. `ended` waits for the work and its calls, and `overruns` says if they took longer. */
  private start(call: ScheduledCall, queue: Queue): Started {
    const timeout = this.timeoutMs === undefined ? undefined : new AbortController();
    const running: Running = { scheduler: this, queue, unfinished: new Set(), timeout };
    // It starts after it is tracked, so that even the calls that it makes at once see it running.
    const work = Promise.resolve().then(() => current?.run([...callers(), running], call.run) ?? call.run());
    track(running, Promise.allSettled([work]));
    const ended = endOf(running);
    const overruns = outlasts(ended, this.timeoutMs);
    const result = new Promise((resolve, reject) => {
      work.then(resolve, reject);
      void overruns.then((isLate) => {
        if (!isLate) return;
        const error = new NoResult(`${TIMED_OUT} ${this.timeoutMs} ms.`);
        reject(error);
        timeout?.abort(error);
      });
    });
    return { result, ended, overruns };
  }
}
