// `analyze` on generated logs, as whole processes. Usage: node bench/logs.mjs [TRANSCRIPT_MB]
// With 0, it measures only the histories. It needs Linux, to run those on two cores with no network but loopback.
// The histories have the proportions of real sessions, apart from the last, which does not change the exit code.
// The first run installs ccusage. Histories are medians of 5 runs, and single transcripts are medians of 3.
import { execFileSync } from "node:child_process";
import { chmodSync, closeSync, existsSync, openSync, rmSync, statSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { writeHistory } from "./support/history.mjs";
import { ONLY_LOOPBACK } from "./support/isolated.mjs";
import { BIN, node, program, row, sideBySide, temporary, time, times, WATCHED } from "./support/measure.mjs";

const TRANSCRIPT_MB = Number(process.argv[2] ?? 1000);
const MODEL = "claude-sonnet-5-6";
const BARE_LOOP = `
  const input = require("node:fs").createReadStream(process.argv[1]);
  require("node:readline").createInterface({ input }).on("line", (line) => JSON.parse(line));`;

const prose = (length, seed) =>
  Array.from({ length: length / 32 }, (_, line) => `  const value${(line * seed) % 97} = load("item");\n`).join("");

/** Step `step` of an agent's loop: mostly single reads, with a batch and a write now and then. */
function roundOf(step, resultLength) {
  const names = step % 7 === 3 ? ["Read", "Grep", "Read"] : [step % 7 === 6 ? "Edit" : "Read"];
  const content = names.map((name, index) => ({
    type: "tool_use",
    id: `toolu_01${String(step * 3 + index).padStart(22, "0")}`,
    name,
    input: { file_path: `/project/src/module${step}/part${index}.ts` },
  }));
  const id = `msg_01${String(step).padStart(22, "0")}`;
  const usage = { input_tokens: 4, cache_creation_input_tokens: 900, cache_read_input_tokens: 3e4, output_tokens: 90 };
  const text = prose(resultLength, step % 89);
  return {
    message: { id, type: "message", role: "assistant", model: MODEL, content, stop_reason: "tool_use", usage },
    results: content.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: text })),
  };
}

/** Gives how many responses it wrote. */
function writeTranscript(path, bytes, resultLength, sessionLength) {
  const file = openSync(path, "w");
  let [step, lines] = [0, 0];
  for (let written = 0; written < bytes; step++) {
    const line = (type, message) => {
      const uuid = (number) => `00000000-0000-4000-8000-${String(number).padStart(12, "0")}`;
      const timestamp = new Date(1.8e12 + ++lines * 700).toISOString();
      const sessionId = uuid(Math.floor(step / sessionLength));
      const envelope = { parentUuid: uuid(lines - 1), isSidechain: false, cwd: "/project", version: "2.1.0" };
      return `${JSON.stringify({ ...envelope, sessionId, type, message, uuid: uuid(lines), timestamp })}\n`;
    };
    const { message, results } = roundOf(step, resultLength);
    const blocks = [{ type: "text", text: "Next I will look at this." }, ...message.content];
    const text = [
      step % sessionLength ? "" : line("user", { role: "user", content: "Tidy the project." }),
      ...blocks.map((block) => line("assistant", { ...message, content: [block] })),
      ...results.map((result) => line("user", { role: "user", content: [result] })),
    ];
    written += writeSync(file, text.join(""));
  }
  closeSync(file);
  return step;
}

/** Conversations of ten requests, each of which carries its whole history. */
function* exchanges(count) {
  let messages = [];
  for (let step = 0; step < count; step++) {
    if (step % 10 === 0) messages = [{ role: "user", content: `Tidy module ${step}.` }];
    const { message, results } = roundOf(step, 1000);
    yield [JSON.stringify({ model: MODEL, max_tokens: 1024, messages }), JSON.stringify(message)];
    messages.push({ role: "assistant", content: message.content }, { role: "user", content: results });
  }
}

const ENDPOINT = "https://api.anthropic.com/v1/messages";
const RECORDERS = {
  HAR: (count) => {
    const entries = Array.from(exchanges(count), ([sent, text]) => ({
      request: { method: "POST", url: ENDPOINT, postData: { text: sent } },
      response: { status: 200, content: { text } },
    }));
    return JSON.stringify({ log: { version: "1.2", entries } });
  },
  cassette: (count) => {
    const interactions = Array.from(exchanges(count), ([body, string]) => ({
      request: { method: "POST", uri: ENDPOINT, body },
      response: { status: { code: 200 }, body: { string } },
    }));
    return stringify({ interactions }, { indentSeq: false, singleQuote: true });
  },
};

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

await compareWithCcusage(250, 530e6);
await compareWithCcusage(5000, 530e6);
await compareWithCcusage(250, 530e6, 8);
if (!TRANSCRIPT_MB) process.exit();

const path = temporary("log");

async function analyze(responses) {
  const { stdout, ms, peakMib } = await node([BIN, "analyze", path, "--json"], true);
  const counted = JSON.parse(stdout).totals.responses;
  if (counted !== responses) throw new Error(`Counted ${counted} of ${responses} responses.`);
  return { ms, peakMib };
}

const TRANSCRIPTS = [
  ["4 kB results", 4000, 60],
  ["40 kB results", 40_000, 60],
  ["100-byte results, one session", 100, Number.MAX_SAFE_INTEGER],
  ["100-byte results, a session for each response", 100, 1],
];
for (const [shape, resultLength, sessionLength] of TRANSCRIPTS) {
  const responses = writeTranscript(path, TRANSCRIPT_MB * 1e6, resultLength, sessionLength);
  let peakMib = 0;
  const tasks = {
    ours: async () => (peakMib = Math.max(peakMib, (await analyze(responses)).peakMib)),
    bare: () => node(["-e", BARE_LOOP, path]),
  };
  const { ours, bare } = await sideBySide(tasks, 3);
  row(
    `\`analyze\`, ${TRANSCRIPT_MB} MB transcript, ${shape}`,
    `${time(ours)}, ${peakMib.toFixed(0)} MiB`,
    `${time(bare)} (readline and JSON.parse)`,
    `${times(bare / ours)} its speed`,
    "At least 0.5×, under 300 MiB",
    bare / ours >= 0.5 && peakMib < 300,
  );
}

for (const [name, record] of Object.entries(RECORDERS)) {
  const runs = [];
  for (const count of [10, 500, 5000]) {
    writeFileSync(path, record(count));
    const { ms, peakMib } = await analyze(count);
    runs.push({ ms, text: `${time(ms)}, ${peakMib.toFixed(0)} MiB for ${(statSync(path).size / 1e6).toFixed(1)} MB` });
  }
  const [small, usual, large] = runs;
  const growth = large.ms / usual.ms;
  row(`\`analyze\`, ${name} of 10 requests`, small.text, "", "");
  row(
    `\`analyze\`, ${name} of 5,000 requests`,
    large.text,
    `${usual.text} (500)`,
    times(growth),
    "At most 10×",
    growth <= 10,
  );
}
