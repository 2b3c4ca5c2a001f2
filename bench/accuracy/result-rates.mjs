// How often the comparison of results is wrong, in simulated gates on seeded random apps.
// Their results hold times, ids, counters, random choices and lists in any order.
import { createJiti } from "jiti";

const GATES = 5000;
const { ratesOf } = await createJiti(import.meta.url, { fsCache: false }).import(
  "../../test/support/simulated-results.ts",
);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

console.log("| Batches that go wrong | Finding | Could not check | Runs of the app |\n| --- | --- | --- | --- |");
for (const wrongShare of [0, 0.25, 0.5, 1]) {
  const { found, undecided, runs } = await ratesOf(GATES, wrongShare);
  console.log(`| ${100 * wrongShare}% | ${percent(found)} | ${percent(undecided)} | ${runs.toFixed(1)} |`);
  if (wrongShare === 0 ? found > 0.01 : wrongShare >= 0.5 && found < 0.85) process.exitCode = 1;
}
