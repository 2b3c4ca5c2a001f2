// The gate's error rates, from the real judge over 2,000 simulated gates a row.
// The seeded trials have log-normal noise of 30% in request times, 20% in tool times and 5% in tokens. A baseline's
// noise is independent of the gate's, as with an agent's own tools. Simulated tools would give both the same latencies.
import { createJiti } from "jiti";
import { row } from "./support/measure.mjs";

const jiti = createJiti(import.meta.url, { fsCache: false });
const { simulateGates } = await jiti.import("../test/support/simulated-gate.ts");
const { uniforms } = await jiti.import("../test/support/scenarios.ts");

const percent = (share) => `${(share * 100).toFixed(1)}%`;
const SAME = { baseline: { rate: 0.95 } };
const rarelyFails = ["Fails at most 1%", (rates) => rates.regressed <= 0.01];
const CASES = [
  [
    "95% good trials",
    { rate: 0.95 },
    {},
    "Fails at most 1%, in at most 11",
    (rates) => rates.regressed <= 0.01 && rates.conversations <= 11,
  ],
  [
    "60% good trials",
    { rate: 0.6 },
    {},
    "Fails at least 94%, in at most 11",
    (rates) => rates.regressed >= 0.94 && rates.conversations <= 11,
  ],
  ...[0.9, 0.8, 0.7].map((rate) => [`${rate * 100}% good trials`, { rate }]),
  ["95%, in each of 10 arms", { rate: 0.95 }, { arms: 10 }, ...rarelyFails],
  ["the same as a baseline of 20 trials", { rate: 0.95 }, SAME, ...rarelyFails],
  ["the same as a baseline of 5 trials", { rate: 0.95 }, { ...SAME, baselineTrials: 5 }, ...rarelyFails],
  ["60% good trials, against a baseline", { rate: 0.6 }, SAME],
  ...[1.6, 1.4].map((toolFactor) => [`tools ${toolFactor}× the baseline's`, { rate: 0.95, toolFactor }, SAME]),
];

for (const [index, [work, model, options, target, isMet]] of CASES.entries()) {
  const rates = await simulateGates(uniforms(index + 1), 2000, model, options);
  const verdicts = ["passed", "regressed", "inconclusive"]
    .map((verdict) => `${percent(rates[verdict])} ${verdict}`)
    .join(", ");
  row(`Gate: ${work}`, verdicts, "", `${rates.conversations.toFixed(1)} conversations`, target, isMet?.(rates));
}
