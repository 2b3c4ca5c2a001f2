import type { AnswerKey, KeyCall } from "./answer-key.js";

/** After this many failures, a call is not tried again. */
const MAX_FAILURES = 2;

/** Tracks which expected calls one conversation has made. The mock, the loop and the recorder all use it. */
export class Progress {
  private readonly states: ("open" | "asked" | "succeeded")[];
  private readonly failures: number[];
  /** How many calls at the start of each candidate list are taken. It keeps the work linear for many equal calls. */
  private readonly taken = new Map<readonly KeyCall[], number>();
  private over = 0;

  /** With `earlier`, it starts as a copy of that. */
  constructor(
    readonly key: AnswerKey,
    earlier?: Progress,
  ) {
    this.states = earlier?.states.slice() ?? Array(key.calls.length).fill("open");
    this.failures = earlier?.failures.slice() ?? Array(key.calls.length).fill(0);
  }

  /** Returns the expected call that matches the model's call, if any, and marks it as asked for. */
  claim(name: string, input: unknown): KeyCall | null {
    const candidates = this.key.candidates(name, input);
    const isOpen = (call: KeyCall | undefined): boolean => call !== undefined && this.states[call.index] === "open";
    let start = this.taken.get(candidates) ?? 0;
    while (start < candidates.length && !isOpen(candidates[start])) start++;
    if (start) this.taken.set(candidates, start);
    let call = candidates[start];
    if (call && !this.isDue(call)) call = candidates.find((other) => this.isDue(other)) ?? call;
    return call ? this.ask(call) : (candidates[0] ?? null);
  }

  /** The same for a call that no expected call equals. It takes an open call to that tool which `fits`. */
  claimSimilar(name: string, fits: (call: KeyCall) => boolean): KeyCall | null {
    const open = this.key.calls.filter(
      (call) => call.tool.name === name && this.states[call.index] === "open" && fits(call),
    );
    const call = open.find((each) => this.isDue(each)) ?? open[0];
    return call ? this.ask(call) : null;
  }

  /** Marks a call as asked for. A call that needs no result is done at once. */
  ask(call: KeyCall): KeyCall {
    if (this.states[call.index] === "open") this.states[call.index] = call.expected.final ? "succeeded" : "asked";
    return call;
  }

  settle(call: KeyCall, succeeded: boolean): void {
    if (this.states[call.index] === "succeeded") return;
    const isDone = succeeded || call.expected.may_fail;
    this.states[call.index] = isDone ? "succeeded" : "open";
    if (isDone) return;
    this.failures[call.index] = (this.failures[call.index] ?? 0) + 1;
    this.taken.clear();
  }

  /** Returns the calls that a perfect model would make now, in file order. */
  due(most = Number.POSITIVE_INFINITY): KeyCall[] {
    const { calls } = this.key;
    const due: KeyCall[] = [];
    for (let index = this.firstLeft(); index < calls.length && due.length < most; index++)
      if (this.isDue(calls[index] as KeyCall)) due.push(calls[index] as KeyCall);
    return due;
  }

  /** Whether some call has been asked for, and has no result yet. */
  isWaiting(): boolean {
    return this.states.includes("asked", this.firstLeft());
  }

  firstFailure(): KeyCall | undefined {
    return this.key.calls[this.failures.findIndex(Boolean)];
  }

  /** Whether some expected call has not been tried yet, and the model can still make progress. */
  isGathering(): boolean {
    const { states, failures } = this;
    for (let index = this.firstLeft(); index < states.length; index++)
      if (states[index] === "open" && !failures[index]) return this.due(1).length > 0;
    return false;
  }

  /** Skips the calls at the start that are over, so that a long conversation does not look at them in every round. */
  private firstLeft(): number {
    while (this.states[this.over] === "succeeded" || (this.failures[this.over] ?? 0) >= MAX_FAILURES) this.over++;
    return this.over;
  }

  private isDue({ index, needs }: KeyCall): boolean {
    if (this.states[index] !== "open" || (this.failures[index] ?? 0) >= MAX_FAILURES) return false;
    return needs.every((need) => this.states[need.index] === "succeeded");
  }
}
