/** How code in an app tells abreast's preload about a tool call. Without a preload, it does nothing. */

export const OBSERVER = "abreast.observer";

export interface CallToObserve {
  name?: string;
  /** The id that the model gave it. */
  id?: unknown;
  input?: unknown;
}

/** It is told when a call is accepted, and returns the function through which to run it. A refused call is never run. */
export type Observer = (describe: () => CallToObserve) => <Result>(run: () => Result) => Result;

export const observed: Observer = (describe) =>
  (globalThis as Record<symbol, Observer | undefined>)[Symbol.for(OBSERVER)]?.(describe) ?? ((run) => run());
