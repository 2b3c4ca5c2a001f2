// node bench/accuracy/suite-rates.mjs [RUNS]
// The error rates of a suite's gate, and what dropping arms saves, from the real code over seeded simulated trials.
import { createJiti } from "jiti";

const jiti = createJiti(import.meta.url, { fsCache: false });
const { simulateDropping, simulateSuiteGates } = await jiti.import("../../test/support/simulated-suite.ts");
const { uniforms } = await jiti.import("../../test/support/scenarios.ts");

const runs = Number(process.argv[2] ?? 1000);
const percent = (share) => `${(share * 100).toFixed(1)}%`;
function print(cells, isMet) {
  if (!isMet) process.exitCode = 1;
  console.log(`| ${cells.join(" | ")} |${isMet ? "" : " MISSED"}`);
}

console.log("| Tasks' rates | Drop | Passed | Regressed | Inconclusive | Trials per task |\n|---|---|---|---|---|---|");
for (const [rate, spread] of [
  [0.85, 0.25],
  [0.7, 0.3],
  [0.55, 0.2],
]) {
  for (const drop of [0, 0.15]) {
    const { passed, regressed, inconclusive, trials } = await simulateSuiteGates(uniforms(1), runs, {
      rate,
      spread,
      drop,
    });
    print(
      [
        `${percent(rate)} ± ${100 * spread}`,
        100 * drop,
        ...[passed, regressed, inconclusive].map(percent),
        trials.toFixed(2),
      ],
      trials <= 2 && (drop ? regressed >= 0.9 : regressed <= 0.01 && passed >= 0.95),
    );
  }
}

const ARMS = {
  "Three models and four prompts": [0.9, 0.75, 0.55, 0.6, 0.45, 0.25, 0.76, 0.74, 0.65, 0.03, 0.03, 0.03],
  "Evenly from 35% to 90%": Array.from({ length: 12 }, (_, arm) => 0.9 - 0.05 * arm),
  "One 20 points ahead": [0.85, ...Array(11).fill(0.65)],
};
console.log("\n| 12 arms, 120 tasks | Clear winner | Same winner | Requests |\n|---|---|---|---|");
for (const [name, rates] of Object.entries(ARMS)) {
  const { clear, same, requests } = await simulateDropping(uniforms(2), runs / 5, rates);
  print([name, ...[clear, same, requests].map(percent)], same >= 0.95 && requests <= 0.5);
}
