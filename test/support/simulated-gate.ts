import { matchBaseline } from "../../src/analysis/gate/baseline.js";
import { judgeSetup, overallVerdict } from "../../src/analysis/gate/judge.js";
import { Tally } from "../../src/analysis/tally.js";
import { plainUsage } from "../../src/api/usage.js";
import { makePlan } from "../../src/run/plan.js";
import { lookups } from "./scenarios.js";

/** A trial of a model that batches with chance `rate`, with noise in request times (30%), tool times (20%) and tokens (5%). */
export function simulatedTrace(random, { rate, toolFactor = 1 }) {
  const noisy = (median, spread) => median * Math.exp(spread * random.normal());
  const tools = Object.entries({ get_stock: 3000, get_customer: 2000, get_quote: 1000 });
  let now = 0;
  const requests = [...(random() < rate ? [tools] : tools.map((tool) => [tool])), []].map((asked, index) => {
    const startMs = now;
    const endMs = now + noisy(1500, 0.3);
    const calls = asked.map(([name, ms]) => ({
      name,
      expected: name,
      effect: "read",
      outcome: "ok",
      startMs: endMs,
      endMs: endMs + noisy(ms * toolFactor, 0.2),
    }));
    now = Math.max(endMs, ...calls.map((call) => call.endMs));
    return {
      conversation: 0,
      parent: index ? index - 1 : null,
      startMs,
      endMs,
      calls,
      stop: calls.length ? "tool_use" : "end",
      usage: plainUsage(noisy(1000, 0.05), noisy(100, 0.05)),
      costUsd: null,
    };
  });
  return { requests, failure: null, retries: 0, retryWaitMs: 0 };
}

/** Runs the real judge over simulated trials. Gives the share of each verdict, and the mean number of conversations. */
export async function simulateGates(random, gates, model, { baseline, baselineTrials = 20, arms = 1, rules } = {}) {
  const scenarios = Array.from({ length: arms }, (_, index) => lookups({ name: `s${index}`, gate: rules }));
  const { header: plain } = await makePlan({ command: "gate", mock: true, scenarios });
  const totals = { passed: 0, regressed: 0, inconclusive: 0, conversations: 0 };
  const fill = (tally, setup, upTo, source) => {
    for (let trial = tally.mainArm(setup).length; trial < upTo; trial++)
      tally.add({ setup, trial, traces: { parallel: simulatedTrace(random, source) } });
  };
  for (let gate = 0; gate < gates; gate++) {
    const before = new Tally(plain);
    for (const setup of baseline ? scenarios.keys() : []) fill(before, setup, baselineTrials, baseline);
    const tally = new Tally({ ...plain, gate: { baselines: baseline && matchBaseline(plain, before, "baseline") } });
    const verdicts = scenarios.map((_, setup) => {
      for (;;) {
        const { result, wanted } = judgeSetup(tally, setup);
        if (wanted <= tally.mainArm(setup).length) return result.verdict;
        totals.conversations += wanted - tally.mainArm(setup).length;
        fill(tally, setup, wanted, model);
      }
    });
    totals[overallVerdict(verdicts)]++;
  }
  return Object.fromEntries(Object.entries(totals).map(([name, total]) => [name, total / gates]));
}
