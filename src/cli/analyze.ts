import { fstatSync } from "node:fs";
import { defineCommand, EFFECT_FLAGS, prices, REPORT_FLAGS, single } from "./command.js";
import { finish, progressBar } from "./io.js";

export const analyze = defineCommand({
  name: "analyze",
  takes: "[LOG...]",
  summary: "Find out from logs how parallel an agent is, and where it could batch",
  details: [
    "A log is a file, a folder, or - for standard input. It may be a coding agent's session, exported spans, HAR, a VCR cassette, " +
      "or JSON or JSON Lines of messages or of request and response pairs. Nothing is sent anywhere.",
  ],
  flags: {
    local: { type: "boolean", describe: "Read the logs of this machine's coding agents (the default with no LOG)" },
    ...EFFECT_FLAGS,
    since: single("Read only conversations that began on or after a date, such as 2026-12-01", String),
    until: single("Read only conversations that began on or before a date", String),
    split: single("Compare the conversations that began before a date with the rest", String),
    details: { type: "boolean", describe: "Show the tables on a terminal too, after the answer" },
    text: { type: "boolean", describe: "Show the inputs of calls and the API's errors, which may be private" },
    prices,
    ...REPORT_FLAGS,
  },
  examples: [
    ["", "Read the sessions of Claude Code, Codex, Gemini CLI, pi and Copilot CLI"],
    ["traffic.har", "Read one file"],
    ["~/.claude/projects --out report.html", "Write a report on all your Claude Code sessions"],
    ["--split 2026-12-01", "See whether a change on that day helped"],
  ],
  async run(logs, flags, io) {
    const { analyzeLogs } = await import("../commands/analyze.js");
    // A terminal and the null device are character devices, and anything else was piped or redirected.
    const local = flags.local ?? (!logs.length && fstatSync(0).isCharacterDevice());
    const paths = logs.length || local || process.stdin.isTTY ? logs : ["-"];
    const bar = progressBar(io, false, "MB");
    const onProgress = (done: number, total: number): void =>
      bar.update?.({ done: Math.ceil(done / 1e6), total: Math.ceil(total / 1e6) });
    const report = await analyzeLogs(paths, { ...flags, local }, { env: io.env, onProgress }).finally(bar.clear);
    return finish(io, report, flags, io.stdout.isTTY && !flags.details && !flags.text);
  },
});
