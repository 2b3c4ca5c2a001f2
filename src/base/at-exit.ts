/** One listener serves all the tasks, since Node warns of more than ten. */
const tasks = new Set<() => void>();

function runAll(): void {
  for (const task of tasks) task();
}

/** Returns a function that runs the clean-up `task` now. If that is never called, the task runs as the process exits. */
export function atExitOrSooner(task: () => void): () => void {
  const run = (): void => {
    if (!tasks.delete(run)) return;
    if (!tasks.size) process.off("exit", runAll);
    task();
  };
  if (tasks.add(run).size === 1) process.on("exit", runAll);
  return run;
}
