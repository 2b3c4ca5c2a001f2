import { setFlagsFromString } from "node:v8";

/**
 * V8 lets the heap grow to four times what is in use before it collects, which would be most of the memory that a large
 * HAR takes. This makes that twice while `work` runs. A value of 0 is the default.
 */
export function withSmallHeap(work: () => Promise<void>): Promise<void> {
  setFlagsFromString("--heap-growing-percent=100");
  return work().finally(() => setFlagsFromString("--heap-growing-percent=0"));
}
