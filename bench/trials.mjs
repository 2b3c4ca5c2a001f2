// The default run and a bulk run, as whole processes, beside a hand-written script.
// The script uses the SDK over a stub fetch. The bulk run has log-normal latencies, and 5% of its tool calls fail.
// The default run is the median of 21 runs, the bulk run that of 3, and tinybench runs once.
// The ratios to the script differ much between machines. With BEFORE set to a built checkout of another commit, both
// runs must also be no slower than that commit's.
import { join } from "node:path";
import { BIN, NOISY, node, row, sideBySide, temporary, time, times } from "./support/measure.mjs";

const SCRIPT = join(import.meta.dirname, "support/hand-written.mjs");
const TRIALS = 4000;
const BEFORE = process.env.BEFORE && join(process.env.BEFORE, "dist/cli/abreast.js");

const one = await sideBySide({ ours: () => node([BIN, "run"]), script: () => node([SCRIPT, 1]) }, 21);
const cost = one.ours / one.script;
row(
  "The default run (20 trials)",
  time(one.ours),
  `The script, one trial: ${time(one.script)}`,
  `${times(cost)} its time`,
  "At most 1.2×",
  cost <= 1.2,
);

const file = temporary("noisy.json", NOISY);
const bulk = await sideBySide(
  { ours: () => node([BIN, "run", file, "--trials", TRIALS]), script: () => node([SCRIPT, TRIALS]) },
  3,
);
const rate = bulk.script / bulk.ours;
row(
  "4,000 trials in four strategies",
  time(bulk.ours),
  `The script: ${time(bulk.script)}`,
  `${times(rate)} its rate`,
  "At least 3×",
  rate >= 3,
);
const { ms } = await node([SCRIPT, TRIALS, "msw"]);
row(
  "The same",
  time(bulk.ours),
  `With tinybench and msw's setupServer: ${time(ms)}`,
  `${times(ms / bulk.ours)} its rate`,
);

for (const [work, ...args] of BEFORE ? [["The default run"], ["4,000 trials", file, "--trials", TRIALS]] : []) {
  const ms = await sideBySide(
    { ours: () => node([BIN, "run", ...args]), before: () => node([BEFORE, "run", ...args]) },
    15,
  );
  const result = `${times(ms.ours / ms.before)} its time`;
  row(work, time(ms.ours), `BEFORE: ${time(ms.before)}`, result, "At most 1.05×", ms.ours <= 1.05 * ms.before);
}
