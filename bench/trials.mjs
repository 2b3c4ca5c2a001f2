// The first result beside the earlier build, and a bulk run beside a plain script that uses the SDK over a stub fetch.
// The bulk run has log-normal latencies, and 5% of its tool calls fail.
import { join } from "node:path";
import { BIN, comparedRow, NOISY, node, row, sideBySide, temporary, time, times } from "./support/measure.mjs";

const SCRIPT = join(import.meta.dirname, "support/hand-written.mjs");
const TRIALS = 4000;

export async function trials(before) {
  const first = await sideBySide({ ours: () => node([BIN, "run"]), before: () => node([before.bin, "run"]) }, 31);
  comparedRow("The first result: `abreast run`", first, before, 1.25);

  const file = temporary("noisy.json", NOISY);
  const { ours, script } = await sideBySide(
    { ours: () => node([BIN, "run", file, "--trials", TRIALS]), script: () => node([SCRIPT, TRIALS]) },
    5,
  );
  const work = "4,000 mock trials in four strategies";
  row(
    work,
    time(ours),
    `A plain script: ${time(script)}`,
    `${times(script / ours)} as fast`,
    "At least 3×",
    script >= 3 * ours,
  );
}
