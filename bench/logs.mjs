// `analyze` on generated logs, beside the earlier build. Both must count the responses that were written.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeHistory } from "./support/history.mjs";
import { BIN, comparedRow, mebibytes, node, row, sideBySide, temporary } from "./support/measure.mjs";
import { exchanges, RECORDERS, writeHar, writeTranscript } from "./support/traffic.mjs";

const GIGABYTE = 1e9;
const MAX_MIB = 300;

/** Each log is one conversation of about 15 kB. */
function writeSmallLogs(folder, count) {
  const formats = Object.values(RECORDERS);
  mkdirSync(folder);
  for (let log = 0; log < count; log++)
    writeFileSync(join(folder, `${log}`), formats[log % formats.length]([...exchanges(4, { first: log * 10 })]));
  return 4 * count;
}

/** Each `write` returns how many responses it wrote. */
const LOGS = [
  { name: "a history of 250 files and 530 MB", turns: 3, write: (path) => writeHistory(path, 250, 530e6).responses },
  { name: "2,000 small logs in four formats", turns: 3, write: (path) => writeSmallLogs(path, 2000) },
  { name: "a transcript of 1 GB", turns: 1, isHuge: true, write: (path) => writeTranscript(path, GIGABYTE, 4000, 60) },
  { name: "a HAR of 1 GB", turns: 1, isHuge: true, write: (path) => writeHar(path, GIGABYTE, { length: 200 }) },
];

export async function logs(before) {
  const path = temporary("logs");
  for (const { name, turns, isHuge, write } of LOGS) {
    const responses = write(path);
    const peakMib = {};
    const analyze = (bin) => async () => {
      const result = await node([bin, "analyze", path, "--json"], true);
      const counted = JSON.parse(result.stdout).totals.responses;
      if (counted !== responses) throw new Error(`${bin} counted ${counted} of ${responses} responses in ${name}.`);
      peakMib[bin] = Math.max(peakMib[bin] ?? 0, result.peakMib);
    };
    const ms = await sideBySide({ ours: analyze(BIN), before: analyze(before.bin) }, turns);
    rmSync(path, { recursive: true });
    comparedRow(`\`analyze\`, ${name}`, ms, before, 1.5);
    if (!isHuge) continue;
    const [ours, earlier] = [peakMib[BIN], `${before.name}: ${mebibytes(peakMib[before.bin])}`];
    row("Its peak memory", mebibytes(ours), earlier, "", `At most ${MAX_MIB} MiB`, ours <= MAX_MIB);
  }
}
