// `analyze` on generated logs, as whole processes. Usage: node bench/logs.mjs [--mb MB] [--before CLI] [PART...]
// The parts are histories, transcripts, growth, har and small. `--mb` is the size of each transcript and HAR.
// The histories need Linux, to run on two cores with no network but loopback.
// They have the proportions of real sessions, apart from the last, which does not change the exit code.
// The first run installs ccusage. Histories are medians of 5 runs, and transcripts and small logs are medians of 3.
// The small logs are timed against commit 313c043, which is built from this repository unless `--before` names its command.
import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { writeHistory } from "./support/history.mjs";
import { ONLY_LOOPBACK } from "./support/isolated.mjs";
import { BIN, node, program, ROOT, row, sideBySide, temporary, time, times, WATCHED } from "./support/measure.mjs";
import { exchanges, RECORDERS, writeHar, writeTranscript } from "./support/traffic.mjs";

const { values: options, positionals } = parseArgs({
  options: { mb: { type: "string", default: "1000" }, before: { type: "string" } },
  allowPositionals: true,
});
const BEFORE = "313c043";
const SMALL_LOGS = 5000;
const BARE_LOOP = `
  const input = require("node:fs").createReadStream(process.argv[1]);
  require("node:readline").createInterface({ input }).on("line", (line) => JSON.parse(line));`;

const ISOLATED = [...ONLY_LOOPBACK, "taskset", "-c", "0,1"];

/** Returns the path of ccusage's native program, which spares it the start of Node. */
function installCcusage() {
  const cwd = join(import.meta.dirname, "ccusage");
  const path = join(cwd, `node_modules/@ccusage/ccusage-linux-${process.arch}/bin/ccusage`);
  if (!existsSync(path)) execFileSync("npm", ["ci", "--ignore-scripts"], { cwd });
  chmodSync(path, 0o755);
  return path;
}

async function compareWithCcusage(files, bytes, scale = 1) {
  const [home, ccusage] = [temporary("home"), installCcusage()];
  const written = writeHistory(join(home, ".claude"), files, bytes, scale);
  const env = { HOME: home, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  let peakMib = 0;
  async function run(keys, ...command) {
    const result = await program("unshare", [...ISOLATED, ...command, "--json"], env);
    const { totals } = JSON.parse(result.stdout);
    for (const key of keys)
      if (totals[key] !== written[key])
        throw new Error(`${command[0]} counted ${totals[key]} of ${written[key]} ${key}.`);
    peakMib = Math.max(peakMib, result.peakMib);
  }
  const tasks = {
    ours: () => run(Object.keys(written), process.execPath, ...WATCHED, BIN, "analyze", "--local"),
    theirs: () => run(["outputTokens"], ccusage, "claude", "daily", "--offline"),
  };
  const { ours, theirs } = await sideBySide(tasks, 5);
  rmSync(home, { recursive: true });
  row(
    `\`analyze\`, a history of ${files.toLocaleString("en")} files and ${bytes / 1e6} MB${scale > 1 ? `, with results ${scale} times as long` : ""}`,
    `${time(ours)}, ${peakMib.toFixed(0)} MiB`,
    `${time(theirs)} (ccusage)`,
    `${times(ours / theirs)} its time`,
    // The target is for a history with the proportions of real sessions.
    ...(scale > 1 ? [] : ["At most 2.5×, under 300 MiB", ours / theirs <= 2.5 && peakMib < 300]),
  );
}

async function histories() {
  await compareWithCcusage(250, 530e6);
  await compareWithCcusage(5000, 530e6);
  await compareWithCcusage(250, 530e6, 8);
}

const path = temporary("log");

async function analyze(responses, paths = [path], bin = BIN) {
  const { stdout, ms, peakMib } = await node([bin, "analyze", ...paths, "--json"], true);
  const { totals, conversationCount } = JSON.parse(stdout);
  if (totals.responses !== responses) throw new Error(`Counted ${totals.responses} of ${responses} responses.`);
  return { ms, peakMib, conversationCount };
}

const TRANSCRIPTS = [
  ["4 kB results", 4000, 60],
  ["40 kB results", 40_000, 60],
  ["100-byte results, one session", 100, Number.MAX_SAFE_INTEGER],
  ["100-byte results, a session for each response", 100, 1],
];
async function transcripts() {
  for (const [shape, resultLength, sessionLength] of TRANSCRIPTS) {
    const responses = writeTranscript(path, options.mb * 1e6, resultLength, sessionLength);
    let peakMib = 0;
    const tasks = {
      ours: async () => (peakMib = Math.max(peakMib, (await analyze(responses)).peakMib)),
      bare: () => node(["-e", BARE_LOOP, path]),
    };
    const { ours, bare } = await sideBySide(tasks, 3);
    row(
      `\`analyze\`, ${options.mb} MB transcript, ${shape}`,
      `${time(ours)}, ${peakMib.toFixed(0)} MiB`,
      `${time(bare)} (readline and JSON.parse)`,
      `${times(bare / ours)} its speed`,
      "At least 0.5×, under 300 MiB",
      bare / ours >= 0.5 && peakMib < 300,
    );
  }
}

async function growth() {
  for (const name of ["HAR", "cassette"]) {
    const runs = [];
    for (const count of [10, 500, 5000]) {
      writeFileSync(path, RECORDERS[name]([...exchanges(count)]));
      const { ms, peakMib } = await analyze(count);
      runs.push({
        ms,
        text: `${time(ms)}, ${peakMib.toFixed(0)} MiB for ${(statSync(path).size / 1e6).toFixed(1)} MB`,
      });
    }
    const [small, usual, large] = runs;
    const ratio = large.ms / usual.ms;
    row(`\`analyze\`, ${name} of 10 requests`, small.text, "", "");
    row(
      `\`analyze\`, ${name} of 5,000 requests`,
      large.text,
      `${usual.text} (500)`,
      times(ratio),
      "At most 10×",
      ratio <= 10,
    );
  }
}

const HARS = {
  "conversations of 200 requests": { length: 200 },
  "conversations of 2 requests, indented": { length: 2, indent: 2 },
  "20 other requests for each model request": { length: 10, others: 20 },
};

async function har() {
  for (const [name, shape] of Object.entries(HARS)) {
    const responses = writeHar(path, options.mb * 1e6, shape);
    const { ms, peakMib, conversationCount } = await analyze(responses);
    // Entries that were read out of order would not join up.
    const written = Math.ceil(responses / shape.length);
    if (conversationCount !== written) throw new Error(`Counted ${conversationCount} of ${written} conversations.`);
    const work = `\`analyze\`, ${options.mb} MB HAR, out of order, ${name}`;
    row(work, `${time(ms)}, ${peakMib.toFixed(0)} MiB`, "", "", "Under 300 MiB", peakMib < 300);
  }
}

function buildBefore() {
  const cwd = temporary("before");
  mkdirSync(cwd);
  execFileSync("tar", ["-x"], { cwd, input: execFileSync("git", ["archive", BEFORE], { cwd: ROOT, maxBuffer: 1e9 }) });
  execFileSync("npm", ["ci", "--silent"], { cwd });
  return join(cwd, "dist/cli/abreast.js");
}

/** Each log is one conversation of about 15 kB. Gives how many responses it wrote. */
function writeSmallLog(file, format, first) {
  if (format === "transcript") return writeTranscript(file, 1e4, 1000, 10, first);
  writeFileSync(file, RECORDERS[format]([...exchanges(4, { first })]));
  return 4;
}

async function small() {
  const [before, folder] = [options.before ?? buildBefore(), temporary("small")];
  for (const format of ["transcript", ...Object.keys(RECORDERS)]) {
    mkdirSync(folder);
    let responses = 0;
    for (let log = 0; log < SMALL_LOGS; log++) responses += writeSmallLog(join(folder, `${log}`), format, log * 10);
    const namings = { "in a folder": [folder] };
    if (format === "transcript") namings["each named"] = readdirSync(folder).map((file) => join(folder, file));
    for (const [naming, paths] of Object.entries(namings)) {
      const tasks = { ours: () => analyze(responses, paths), old: () => analyze(responses, paths, before) };
      const { ours, old } = await sideBySide(tasks, 3);
      const work = `\`analyze\`, ${SMALL_LOGS.toLocaleString("en")} small logs (${format}), ${naming}`;
      row(
        work,
        time(ours),
        `${time(old)} (${BEFORE})`,
        `${times(ours / old)} its time`,
        "At most 0.5×",
        ours <= old / 2,
      );
    }
    rmSync(folder, { recursive: true });
  }
}

const PARTS = { histories, transcripts, growth, har, small };
const unknown = positionals.find((part) => !Object.hasOwn(PARTS, part));
if (unknown) throw new Error(`There is no part ${unknown}. The parts are ${Object.keys(PARTS).join(", ")}.`);
for (const part of positionals.length ? positionals : Object.keys(PARTS)) await PARTS[part]();
