// The gate's error rates, from the real judge over 2,000 simulated gates a row.
// The seeded trials have log-normal noise of 30% in request times, 20% in tool times and 5% in tokens. A baseline's
// noise is independent of the gate's, as with an agent's own tools. Simulated tools would give both the same latencies.
import { createJiti } from "jiti";

const jiti = createJiti(import.meta.url, { fsCache: false });
const { simulateGates } = await jiti.import("../../test/support/simulated-gate.ts");
const { uniforms } = await jiti.import("../../test/support/scenarios.ts");

const percent = (share) => `${(share * 100).toFixed(1)}%`;
const SAME = { baseline: { rate: 0.95 } };
const rarelyFails = ({ regressed }) => regressed <= 0.01;
const isShort = ({ conversations }) => conversations <= 11;
/** Each has what is true of the model, the gate's options, and what its rates must satisfy. */
const CASES = [
  ["95% of trials good", { rate: 0.95 }, {}, [rarelyFails, isShort]],
  ["60%", { rate: 0.6 }, {}, [({ regressed }) => regressed >= 0.94, isShort]],
  ...[0.9, 0.8, 0.7].map((rate) => [`${rate * 100}%`, { rate }]),
  ["95%, in 10 arms", { rate: 0.95 }, { arms: 10 }, [rarelyFails]],
  ["Same as a 20-trial baseline", { rate: 0.95 }, SAME, [rarelyFails]],
  ["Same as a 5-trial baseline", { rate: 0.95 }, { ...SAME, baselineTrials: 5 }, [rarelyFails]],
  ["60%, against a baseline", { rate: 0.6 }, SAME],
  ...[1.6, 1.4].map((toolFactor) => [
    `Tools take ${toolFactor}× the baseline's time`,
    { rate: 0.95, toolFactor },
    SAME,
  ]),
];

console.log("| Truth | Passed | Regressed | Inconclusive | Conversations |\n| --- | --- | --- | --- | --- |");
for (const [index, [truth, model, options, targets = []]] of CASES.entries()) {
  const rates = await simulateGates(uniforms(index + 1), 2000, model, options);
  const isMet = targets.every((holds) => holds(rates));
  if (!isMet) process.exitCode = 1;
  const shares = [rates.passed, rates.regressed, rates.inconclusive].map(percent).join(" | ");
  console.log(`| ${truth}${isMet ? "" : " (MISSED)"} | ${shares} | ${rates.conversations.toFixed(1)} |`);
}
