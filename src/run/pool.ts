import { setImmediate as nextTurn } from "node:timers/promises";

/** Virtual trials never leave the microtask queue, so the pool yields this often to signals and progress output. */
const YIELD_EVERY_MS = 25;

/** Runs items in order, several at a time. After an error it starts no more, waits for the rest, and throws it. */
export async function runPool<Item>(
  items: Generator<Item>,
  concurrency: number,
  run: (item: Item) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let yieldedAt = performance.now();
  const work = async (): Promise<void> => {
    // The workers share one generator. A throw in this loop closes it, so the other workers stop too.
    for (const item of items) {
      await run(item);
      if (performance.now() - yieldedAt > YIELD_EVERY_MS) {
        await nextTurn();
        yieldedAt = performance.now();
      }
    }
  };
  await Promise.all(Array.from({ length: concurrency }, () => work().catch((error) => errors.push(error))));
  if (errors.length) throw errors[0];
}
