// How much sooner a gate ends when abreast skips its own waits, and how long `check` takes. It takes three minutes.
// Each whole command runs once, with examples/agent.py. A machine with other work gains less.
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BIN, node, ROOT, row, sideBySide, temporary, time, times } from "./support/measure.mjs";

const sound = join(ROOT, "examples/agent.py");
const serial = temporary("serial.py");
writeFileSync(serial, readFileSync(sound, "utf8").replace(/^MAX_CONCURRENCY = .*/m, "MAX_CONCURRENCY = 1"));

async function compare(file, verdict) {
  const gate = (flags) => async () => {
    const args = [BIN, "gate", "meridian", "--agent", `python3 "${file}"`, "--json", ...flags];
    const summary = JSON.parse(spawnSync(process.execPath, args).stdout);
    if (summary.verdict !== verdict) throw new Error(`The gate's verdict was ${summary.verdict}, and not ${verdict}.`);
  };
  return sideBySide({ quick: gate([]), real: gate(["--clock", "real"]) }, Number(process.env.TURNS ?? 1));
}

function report(work, { quick, real }, target, isMet) {
  row(work, time(quick), `\`--clock real\`: ${time(real)}`, `${times(real / quick)} as fast`, target, isMet);
}

const passing = await compare(sound, "passed");
const isQuick = passing.quick <= 8000 && passing.real >= 10 * passing.quick;
report("Meridian's gate, for a sound agent", passing, "10× and 8 s", isQuick);
const failing = await compare(serial, "regressed");
report("Meridian's gate, for a serial agent", failing, "4×", failing.real >= 4 * failing.quick);

const { ms } = await node([BIN, "check", "--agent", `python3 "${sound}"`, "--json"]);
row("`check`, for the sound agent", time(ms), "", "", "Under 30 s", ms < 30_000);
