// Times `abreast analyze` on generated logs, as whole processes, and takes their peak memory.
// Usage: node bench/logs.mjs [TRANSCRIPT_MB]
import { spawnSync } from "node:child_process";
import { closeSync, mkdtempSync, openSync, rmSync, statSync, writeFileSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";

const BIN = fileURLToPath(new URL("../dist/cli/abreast.js", import.meta.url));
const TRANSCRIPT_BYTES = Number(process.argv[2] ?? 1000) * 1e6;
const MODEL = "claude-sonnet-5-6";
const REPORT_USAGE = `data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))`;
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

function measure(...args) {
  const startMs = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, ["--import", REPORT_USAGE, ...args], {
    encoding: "utf8",
    maxBuffer: 1e8,
  });
  if (status !== 0) throw new Error(stderr);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr);
  const seconds = (performance.now() - startMs) / 1000;
  return { stdout, seconds, cpuSeconds: (userCPUTime + systemCPUTime) / 1e6, peakMiB: maxRSS / 1024 };
}

function analyze(log, path, responses) {
  const { stdout, seconds, cpuSeconds, peakMiB } = measure(BIN, "analyze", path, "--json");
  const counted = JSON.parse(stdout).totals.responses;
  if (counted !== responses) throw new Error(`${log}: counted ${counted} of ${responses} responses.`);
  return { log, MB: statSync(path).size / 1e6, seconds, cpuSeconds, peakMiB };
}

const folder = mkdtempSync(join(tmpdir(), "abreast-bench-"));
const path = join(folder, "log");
const rows = [];
try {
  const transcripts = [
    ["transcript, 4 kB results, a tenth", TRANSCRIPT_BYTES / 10, 4000, 60],
    ["transcript, 4 kB results", TRANSCRIPT_BYTES, 4000, 60],
    ["transcript, 40 kB results", TRANSCRIPT_BYTES, 40_000, 60],
    ["transcript, short lines, one session", TRANSCRIPT_BYTES, 100, Number.MAX_SAFE_INTEGER],
  ];
  for (const [log, ...shape] of transcripts) {
    const row = analyze(log, path, writeTranscript(path, ...shape));
    const bare = measure("-e", BARE_LOOP, path);
    rows.push({ ...row, bareSeconds: bare.seconds, bareCpuSeconds: bare.cpuSeconds, speed: bare.seconds / row.seconds });
  }
  for (const [name, record] of Object.entries(RECORDERS)) {
    for (const count of [10, 500, 5000]) {
      writeFileSync(path, record(count));
      rows.push(analyze(`${name}, ${count} requests`, path, count));
    }
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
const rounded = (row) => Object.entries(row).map(([key, value]) => [key, Number(value.toPrecision?.(3)) || value]);
console.table(rows.map((row) => Object.fromEntries(rounded(row))));
console.log("speed: the bare loop's time ÷ analyze's. The bare loop reads each line with readline and parses it.");
