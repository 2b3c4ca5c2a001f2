/** Lets one run work at a time. A run that is only waiting can step aside, so that the next may start beside it. */
export class Lane {
  private readonly urgent: (() => void)[] = [];
  private readonly queue: (() => void)[] = [];
  private readonly running = new Set<{ wasAlone: boolean }>();
  private isTaken = false;

  constructor(private readonly maxRuns: number) {}

  /** `work` gets a function with which to step aside, and one that says whether it has been alone so far. */
  async run<Result>(
    work: (stepAside: () => void, wasAlone: () => boolean) => Promise<Result>,
    isUrgent = false,
  ): Promise<Result> {
    const self = { wasAlone: true };
    await new Promise<void>((start) => {
      (isUrgent ? this.urgent : this.queue).push(() => {
        for (const each of this.running.add(self)) each.wasAlone &&= this.running.size === 1;
        start();
      });
      this.startNext();
    });
    let isInLane = true;
    const stepAside = (): void => {
      if (isInLane) this.isTaken = false;
      isInLane = false;
      this.startNext();
    };
    try {
      return await work(stepAside, () => self.wasAlone);
    } finally {
      this.running.delete(self);
      stepAside();
    }
  }

  private startNext(): void {
    if (this.isTaken || this.running.size >= this.maxRuns) return;
    const start = this.urgent.shift() ?? this.queue.shift();
    this.isTaken = start !== undefined;
    start?.();
  }
}
