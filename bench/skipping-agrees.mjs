// Whether skipping gives what the real clock gives, for seeded random scenarios and agents. It takes about ten minutes.
// The agents have timeouts, back-off, staggered starts and streaming. One that does not keep its skips went back to
// real time, or had nothing to skip.
import { createJiti } from "jiti";
import { gate, run } from "../dist/lib/index.js";
import { row } from "./support/measure.mjs";

const jiti = createJiti(import.meta.url, { fsCache: false });
const { outcomeOf, randomCase, timedAgent, wallError } = await jiti.import("../test/support/timed-cases.ts");
const { simulate } = await jiti.import("../test/support/simulated-agent.ts");
const { lookups, uniforms } = await jiti.import("../test/support/scenarios.ts");
const PROCESS_CASES = Number(process.env.CASES ?? 28);
const SIMULATED_CASES = Number(process.env.SIMULATED ?? 1000);
const GATES = Number(process.env.GATES ?? 1000);

async function compare(work, count, atOnce, measure) {
  let [wrong, skipped, worst] = [0, 0, 0];
  const seeds = Array.from({ length: count }, (_, place) => place + 1).values();
  async function compareEach() {
    for (const seed of seeds) {
      const { scenario, habits } = randomCase(seed, 300);
      const options = { command: seed % 3 ? "gate" : "run", scenarios: [scenario], seed };
      const [quick, real] = [await measure(habits, options), await measure(habits, { ...options, clock: "real" })];
      const [outcomes, error] = [[quick, real].map((each) => JSON.stringify(outcomeOf(each))), wallError(quick, real)];
      if (quick.skippedMs) skipped++;
      worst = Math.max(worst, error);
      if (outcomes[0] === outcomes[1] && error <= 1) continue;
      wrong++;
      console.error(
        `Seed ${seed}, ${JSON.stringify(habits)}, wall error ${error.toFixed(2)}:\n  ${outcomes.join("\n  ")}`,
      );
    }
  }
  await Promise.all(Array.from({ length: atOnce }, compareEach));
  const result = `${wrong} differ; the worst wall time uses ${Math.round(100 * worst)}% of its tolerance`;
  const ours = `${skipped} kept their skips`;
  if (count) row(`${count} random ${work}`, ours, "`--clock real`", result, "The same, within 2% or 50 ms", !wrong);
}

await compare("agents, as processes", PROCESS_CASES, 7, (habits, { command, ...options }) =>
  ({ gate, run })[command]({ ...options, agent: timedAgent(habits) }),
);
await compare("agents, on a fake clock", SIMULATED_CASES, 1, simulate);

/** The share of gates with that verdict, for an agent that is serial at random in a share of its runs. */
async function rate(verdict, badShare) {
  const next = uniforms(11);
  let count = 0;
  for (let done = 0; done < GATES; done++) {
    const summary = await simulate(() => ({ serial: next() < badShare }), { scenarios: [lookups()] });
    if (summary.verdict === verdict) count++;
  }
  return count / GATES;
}

const RATES = [
  ["False alarms, with 5% of runs bad", "regressed", 0.05, 0.01],
  ["Misses, with 40% of runs bad", "passed", 0.4, 0.05],
];
for (const [work, verdict, badShare, limit] of GATES ? RATES : []) {
  const share = await rate(verdict, badShare);
  row(work, `${GATES} skipping gates`, "", `${(100 * share).toFixed(1)}%`, `${100 * limit}%`, share <= limit);
}
