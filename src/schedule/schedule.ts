import { isRecord } from "../base/json.js";
import type { Effect } from "../scenario/schema.js";

/** What a call does, and to what. An unknown effect counts as a write, and no resource as every resource. */
export interface Access {
  effect: Effect | null;
  resource?: string;
  /** Calls with the same lock take turns, even if they only read. */
  lock?: string;
}

/** What a call touches, given the input field that its tool names as `resource`. */
export function resourceIn(input: unknown, field: string | undefined): string | undefined {
  const value = field !== undefined && isRecord(input) && Object.hasOwn(input, field) ? input[field] : undefined;
  // A list or an object could name some of what another call names.
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

export const shareLock = (a: Access, b: Access): boolean => a.lock !== undefined && a.lock === b.lock;

/** Whether the later of two calls must wait for the earlier one. */
export function conflicts(a: Access, b: Access): boolean {
  if (a.effect === "read" && b.effect === "read") return false;
  return a.resource === undefined || b.resource === undefined || a.resource === b.resource;
}

const blocksAll = ({ effect, resource }: Access): boolean => effect !== "read" && resource === undefined;

/**
 * Decides when the calls of one response may start. A call waits for a free slot, for its lock, and for every earlier call that it
 * conflicts with. It has no clock, so the same rules both run calls and work out how long they need.
 */
export class Schedule<Call extends Access> {
  /** Writes wait while this is set, as they do until the response has ended. */
  holdsWrites = false;
  private readonly waiting: Call[] = [];
  /** The calls before this index of `waiting` have started. */
  private first = 0;
  private readonly running = new Set<Call>();
  private readonly writing: Call[] = [];
  private readonly heldLocks = new Set<string | undefined>();

  constructor(private readonly limit: number) {}

  get isIdle(): boolean {
    return this.running.size === 0;
  }

  add(call: Call): void {
    this.waiting.push(call);
  }

  /** Returns the earliest call that may start now, which then counts as running. */
  start(): Call | undefined {
    const { waiting, running, writing } = this;
    if (running.size >= this.limit || writing.some(blocksAll)) return undefined;
    for (let index = this.first; index < waiting.length; index++) {
      const call = waiting[index] as Call;
      if (this.mustWait(call, index)) {
        if (blocksAll(call)) break;
        continue;
      }
      if (index === this.first) this.first++;
      else waiting.splice(index, 1);
      // A server's schedule may never be idle, and must not keep the calls that it has started.
      if (this.first === waiting.length) this.first = waiting.length = 0;
      running.add(call);
      if (call.lock !== undefined) this.heldLocks.add(call.lock);
      if (call.effect !== "read") writing.push(call);
      return call;
    }
    return undefined;
  }

  end(call: Call): void {
    this.running.delete(call);
    this.heldLocks.delete(call.lock);
    if (call.effect !== "read") this.writing.splice(this.writing.indexOf(call), 1);
  }

  private mustWait(call: Call, index: number): boolean {
    const isRead = call.effect === "read";
    if (!isRead && this.holdsWrites) return true;
    if (this.heldLocks.has(call.lock)) return true;
    for (const other of isRead ? this.writing : this.running) if (conflicts(call, other)) return true;
    for (let earlier = this.first; earlier < index; earlier++)
      if (conflicts(call, this.waiting[earlier] as Call)) return true;
    return false;
  }
}
