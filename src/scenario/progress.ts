import type { AnswerKey, KeyCall } from "./answer-key.js";

/** After this many failures, a call is not tried again. */
const MAX_FAILURES = 2;

/** Tracks which expected calls one conversation has made. The mock, the loop and the recorder all use it. */
export class Progress {
  private readonly states: ("open" | "asked" | "succeeded")[];
  private readonly failures: number[];
  /** How many calls at the start of each candidate list are taken. It keeps the work linear for many equal calls. */
  private readonly taken = new Map<readonly KeyCall[], number>();

  constructor(readonly key: AnswerKey) {
    this.states = key.calls.map(() => "open");
    this.failures = key.calls.map(() => 0);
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
    if (call) this.states[call.index] = "asked";
    return call ?? candidates[0] ?? null;
  }

  settle(call: KeyCall, succeeded: boolean): void {
    if (this.states[call.index] === "succeeded") return;
    this.states[call.index] = succeeded ? "succeeded" : "open";
    if (succeeded) return;
    this.failures[call.index] = (this.failures[call.index] ?? 0) + 1;
    this.taken.clear();
  }

  /** Returns the calls that a perfect model would make now, in file order. */
  due(): KeyCall[] {
    return this.key.calls.filter((call) => this.isDue(call));
  }

  /** Whether some expected call has not been tried yet, and the model can still make progress. */
  isGathering(): boolean {
    const isUnmade = ({ index }: KeyCall): boolean => this.states[index] === "open" && !this.failures[index];
    return this.key.calls.some(isUnmade) && this.key.calls.some((call) => this.isDue(call));
  }

  private isDue({ index, needs }: KeyCall): boolean {
    if (this.states[index] !== "open" || (this.failures[index] ?? 0) >= MAX_FAILURES) return false;
    return needs.every((need) => this.states[need.index] === "succeeded");
  }
}
