import { baselineScores, judgeSuite } from "../../src/analysis/suite/gate.js";
import { leaderboardOf } from "../../src/analysis/suite/leaderboard.js";
import { suiteArmsOf } from "../../src/analysis/suite/scores.js";
import { Tally } from "../../src/analysis/tally.js";
import { makePlan } from "../../src/run/plan.js";
import { suiteSlots } from "../../src/run/suite.js";
import { lookups } from "./scenarios.js";
import { simulatedTrace } from "./simulated-gate.js";

/** The header of a live run on tasks that each need one batch of three calls. */
async function suiteHeader(tasks, arms, command) {
  const { prompt, calls = lookups().tools.map(({ name }) => ({ tool: name })), ...shared } = lookups();
  const scenario = { ...shared, tasks: Array.from({ length: tasks }, () => ({ prompt, calls })) };
  const models = Array.from({ length: arms }, (_, arm) => `claude-${arm}`);
  const { header } = await makePlan({ command, mock: true, scenarios: [scenario], models });
  return { ...header, source: "live", runners: ["parallel"] };
}

const clamp = (share) => Math.min(1, Math.max(0, share));
const mean = (values) => values.reduce((a, b) => a + b) / values.length;

/** Each task's chance of a good trial. They lie up to `spread` either side of `rate`, and are cut off at 0 and 1. */
const difficulties = (random, tasks, rate, spread) =>
  Array.from({ length: tasks }, () => clamp(rate + spread * (2 * random() - 1)));

/** Runs the real judge on suites whose true score has fallen by `drop`. Gives each verdict's share, and the trials per task. */
export async function simulateSuiteGates(random, gates, { rate, spread, drop = 0, tasks = 100, baselineTrials = 3 }) {
  const header = await suiteHeader(tasks, 1, "gate");
  const totals = { passed: 0, regressed: 0, inconclusive: 0, trials: 0 };
  const fill = (tally, chances, trials) => {
    for (const [setup, chance] of chances.entries())
      for (let trial = tally.mainArm(setup).length; trial < trials; trial++)
        tally.add({ setup, trial, traces: { parallel: simulatedTrace(random, { rate: chance }) } });
  };
  for (let gate = 0; gate < gates; gate++) {
    const before = difficulties(random, tasks, rate, spread);
    const after = before.map((chance) => chance * (1 - drop / mean(before)));
    const baseline = new Tally(header);
    fill(baseline, before, baselineTrials);
    const tally = new Tally({ ...header, trials: 6, gate: { scores: baselineScores(header, baseline, "baseline") } });
    for (let trials = 0; ; ) {
      const [{ result, wanted }] = judgeSuite(tally);
      if (wanted <= trials) {
        totals[result.verdict]++;
        totals.trials += trials;
        break;
      }
      trials = wanted;
      fill(tally, after, trials);
    }
  }
  return Object.fromEntries(Object.entries(totals).map(([name, total]) => [name, total / gates]));
}

/** Runs the same trials with and without dropping. Gives how often the full run had a clear winner, and how the short one did. */
export async function simulateDropping(random, runs, rates, tasks = 120) {
  const header = { ...(await suiteHeader(tasks, rates.length, "run")), trials: 1 };
  let [clear, same, requests] = [0, 0, 0];
  for (let run = 0; run < runs; run++) {
    const offsets = Array.from({ length: tasks }, () => 0.4 * (random() - 0.5));
    const traces = header.setups.map(({ scenario: { name, model } }) =>
      simulatedTrace(random, { rate: rates[Number(model.slice(7))] + offsets[Number(name.slice(5)) - 1] }),
    );
    const [full, short] = [false, true].map((dropsArms) => {
      const tally = new Tally({ ...header, seed: run, suite: { name: "suite", dropsArms } });
      let sent = 0;
      for (const [setup, trial] of suiteSlots(tally)) {
        tally.add({ setup, trial, traces: { parallel: traces[setup] } });
        sent += traces[setup].requests.length;
      }
      return { sent, winner: leaderboardOf(suiteArmsOf(tally), tally.header, 1).suite.winner?.model };
    });
    requests += short.sent / full.sent;
    if (full.winner) clear++;
    if (full.winner && full.winner === short.winner) same++;
  }
  return { clear: clear / runs, same: same / clear, requests: requests / runs };
}
