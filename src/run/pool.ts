import { setImmediate as nextTurn } from "node:timers/promises";

/** Virtual trials never leave the microtask queue, so signals and progress get a turn this often. */
const BREATH_MS = 25;

/**
 * Runs jobs in order, several at a time. After a throw it starts no more, lets the others end, and throws that error.
 */
export async function runPool<Job>(
  jobs: Iterable<Job>,
  concurrency: number,
  run: (job: Job) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let running = 0;
  let onDone = (): void => {};
  const anyDone = (): Promise<void> =>
    new Promise((resolve) => {
      onDone = resolve;
    });
  let breathedAt = performance.now();
  for (const job of jobs) {
    running++;
    void run(job)
      .catch((error) => errors.push(error))
      .then(() => {
        running--;
        onDone();
      });
    while (running >= concurrency) await anyDone();
    if (performance.now() - breathedAt > BREATH_MS) {
      await nextTurn();
      breathedAt = performance.now();
    }
    if (errors.length) break;
  }
  while (running > 0) await anyDone();
  if (errors.length) throw errors[0];
}
