import { setImmediate as nextTurn } from "node:timers/promises";

/** Virtual trials never leave the microtask queue, so signals and progress get a turn this often. */
const YIELD_EVERY_MS = 25;

/**
 * Runs jobs in order, several at a time. After a throw it starts no more, lets the others end, and throws that error.
 */
export async function runPool<Item>(
  items: Iterable<Item>,
  concurrency: number,
  run: (item: Item) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let running = 0;
  let onDone = (): void => {};
  const anyDone = (): Promise<void> =>
    new Promise((resolve) => {
      onDone = resolve;
    });
  let yieldedAt = performance.now();
  for (const item of items) {
    running++;
    void run(item)
      .catch((error) => errors.push(error))
      .then(() => {
        running--;
        onDone();
      });
    while (running >= concurrency) await anyDone();
    if (performance.now() - yieldedAt > YIELD_EVERY_MS) {
      await nextTurn();
      yieldedAt = performance.now();
    }
    if (errors.length) break;
  }
  while (running > 0) await anyDone();
  if (errors.length) throw errors[0];
}
