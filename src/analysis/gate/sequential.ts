import type { GateRules } from "../../scenario/schema.js";

export type Verdict = "passed" | "regressed" | "inconclusive";

export interface TestSettings {
  passRate: number;
  dropTo: number;
  falseAlarms: number;
  misses: number;
  maxTrials: number;
}

export const GATE_DEFAULTS = {
  passRate: 0.95,
  dropTo: 0.6,
  falseAlarms: 0.01,
  misses: 0.05,
  maxTrials: 30,
  tolerance: "25%",
};

export function testSettings(rules: GateRules = {}): TestSettings {
  const passRate = rules.pass_rate ?? GATE_DEFAULTS.passRate;
  return {
    passRate,
    dropTo: rules.drop_to ?? (passRate * GATE_DEFAULTS.dropTo) / GATE_DEFAULTS.passRate,
    falseAlarms: rules.false_alarms ?? GATE_DEFAULTS.falseAlarms,
    misses: rules.misses ?? GATE_DEFAULTS.misses,
    maxTrials: rules.max_trials ?? GATE_DEFAULTS.maxTrials,
  };
}

/** Wald's sequential probability ratio test of "`passRate` of trials are good" against "`dropTo` are". */
export class SequentialTest {
  good = 0;
  bad = 0;
  /** Once set it stands, and later trials are not counted. */
  verdict: Exclude<Verdict, "inconclusive"> | undefined;
  private logRatio = 0;
  private readonly perGood: number;
  private readonly perBad: number;
  private readonly passAt: number;
  private readonly failAt: number;

  constructor({ passRate, dropTo, falseAlarms, misses }: TestSettings) {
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
    else if (this.logRatio <= this.passAt) this.verdict = "passed";
  }

  trialsToPass(): number {
    return Math.max(1, Math.ceil((this.passAt - this.logRatio) / this.perGood));
  }

  /** How many more trials can run side by side, with little chance that the verdict makes some of them needless. */
  nextWave(): number {
    const toFail = Math.max(1, Math.ceil((this.failAt - this.logRatio) / this.perBad));
    return this.logRatio < 0 ? this.trialsToPass() : Math.min(toFail, this.trialsToPass());
  }
}
