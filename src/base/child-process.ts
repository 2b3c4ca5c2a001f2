import type { ChildProcess } from "node:child_process";
import type { Readable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";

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

/** This much output is kept, because a long dump of its fields can follow an SDK's error. */
const KEPT_LENGTH = 256 * 1024;

export function keepEndOf(stream: Readable | null): { text: string } {
  const end = { text: "" };
  stream?.setEncoding("utf8").on("data", (text: string) => {
    end.text += text;
    // The first word after the cut is dropped. It could be the end of a key, which redaction would not recognise.
    if (end.text.length > 2 * KEPT_LENGTH) end.text = end.text.slice(-KEPT_LENGTH).replace(/^\S{0,512}/, "");
  });
  return end;
}

/** A detached child and all that it starts. They are killed when this process exits at the latest. */
export class ProcessGroup {
  private readonly errors: { text: string };
  private readonly closed: Promise<unknown>;
  private readonly killNow = atExitOrSooner(() => this.signal("SIGKILL"));

  constructor(private readonly child: ChildProcess) {
    this.closed = new Promise((resolve) => child.once("close", resolve));
    this.errors = keepEndOf(child.stderr);
  }

  /** The end of the child's stderr. */
  get stderr(): string {
    return this.errors.text;
  }

  signal(name: NodeJS.Signals): void {
    try {
      if (this.child.pid) process.kill(-this.child.pid, name);
    } catch {
      // The group is gone, or this system has no groups.
      this.child.kill(name);
    }
  }

  closesWithin(ms: number): Promise<unknown> {
    return Promise.race([this.closed, delay(ms, undefined, { ref: false })]);
  }

  /** Kills the group, and reads its last output. A process that left the group could hold the pipes open for ever. */
  async kill(readForMs: number): Promise<void> {
    this.killNow();
    await this.closesWithin(readForMs);
    for (const stream of this.child.stdio) stream?.destroy();
  }
}
