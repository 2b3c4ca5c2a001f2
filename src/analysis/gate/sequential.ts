import type { GateRules } from "../../scenario/schema.js";

export type Verdict = "passed" | "regressed" | "inconclusive";

const DEFAULTS = { passRate: 0.95, dropTo: 0.6, falseAlarms: 0.01, misses: 0.05, maxTrials: 30 };
export type TestSettings = typeof DEFAULTS & {
  /** Where nothing is drawn at random, there is no rate to estimate. This many good trials, and no bad one, then pass. */
  steadyTrials?: number;
  /** The baseline's share of good trials, if `passRate` comes from that. */
  expected?: number;
};

export function testSettings(rules: GateRules = {}): TestSettings {
  const passRate = rules.pass_rate ?? DEFAULTS.passRate;
  return {
    passRate,
    dropTo: rules.drop_to ?? (passRate * DEFAULTS.dropTo) / DEFAULTS.passRate,
    falseAlarms: rules.false_alarms ?? DEFAULTS.falseAlarms,
    misses: rules.misses ?? DEFAULTS.misses,
    maxTrials: rules.max_trials ?? DEFAULTS.maxTrials,
  };
}

/** Wald's sequential probability ratio test of "`passRate` of trials are good" against "`dropTo` are". */
export class SequentialTest {
  good = 0;
  bad = 0;
  /** Once the verdict is set, it never changes, and later trials are not counted. */
  verdict: Exclude<Verdict, "inconclusive"> | undefined;
  private logRatio = 0;
  private readonly perGood: number;
  private readonly perBad: number;
  private readonly passAt: number;
  private readonly failAt: number;

  constructor(readonly settings: TestSettings) {
    const { passRate, dropTo, falseAlarms, misses } = settings;
    this.perGood = Math.log(dropTo / passRate);
    this.perBad = Math.log((1 - dropTo) / (1 - passRate));
    this.passAt = Math.log(misses / (1 - falseAlarms));
    this.failAt = Math.log((1 - misses) / falseAlarms);
  }

  add(isGood: boolean): void {
    if (this.verdict) return;
    this[isGood ? "good" : "bad"]++;
    this.logRatio += isGood ? this.perGood : this.perBad;
    if (this.logRatio >= this.failAt) this.verdict = "regressed";
    else if (this.logRatio <= this.passAt || (!this.bad && this.good === this.settings.steadyTrials))
      this.verdict = "passed";
  }

  trialsToPass(): number {
    const { steadyTrials } = this.settings;
    if (steadyTrials && !this.bad) return steadyTrials - this.good;
    return Math.max(1, Math.ceil((this.passAt - this.logRatio) / this.perGood));
  }

  /** How many more trials can run at once, with little chance that an early verdict wastes some of them. */
  nextWave(): number {
    const toFail = Math.max(1, Math.ceil((this.failAt - this.logRatio) / this.perBad));
    return this.logRatio < 0 ? this.trialsToPass() : Math.min(toFail, this.trialsToPass());
  }
}
