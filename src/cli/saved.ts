import { defineCommand, REPORT_FLAGS, RUN_OUTPUT_FLAGS, single } from "./command.js";
import { finish } from "./io.js";

export const compare = defineCommand({
  name: "compare",
  takes: "RUN RUN...",
  summary: "Compare saved runs with the first one",
  details: ['A RUN is a file that "abreast run" or "abreast gate" saved with --out NAME.jsonl.'],
  flags: REPORT_FLAGS,
  examples: [["before.jsonl after.jsonl", "See what changed, and whether it is more than noise"]],
  async run(files, flags, io) {
    const { compareSaved } = await import("../commands/saved.js");
    return finish(io, await compareSaved(files, flags.out), flags);
  },
});

export const report = defineCommand({
  name: "report",
  takes: "RUN...",
  summary: "Make a report from a saved run, or merge its shards",
  details: ["A RUN is a file that was saved with --out NAME.jsonl. Several must be shards of the same run."],
  flags: {
    ...RUN_OUTPUT_FLAGS,
    rescore: single("A scenario or suite by whose corrected key to judge the saved responses", String),
  },
  examples: [
    ["run.jsonl --out report.html", "Write an HTML report of a saved run"],
    ["shard-*.jsonl --out all.jsonl", "Merge shards"],
  ],
  async run(files, flags, io) {
    const { reportSaved } = await import("../commands/saved.js");
    return finish(io, await reportSaved(files, flags.out, flags.rescore), flags);
  },
});
