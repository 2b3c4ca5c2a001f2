import { defineCommand, OUTPUT_FLAGS } from "./command.js";
import { finish } from "./io.js";

export const report = defineCommand({
  name: "report",
  takes: "RUN...",
  summary: "Make any output from a saved run, or merge its shards",
  flags: OUTPUT_FLAGS,
  examples: [
    ["run.jsonl --out report.html", "Write an HTML report of a saved run"],
    ["shard-*.jsonl --out all.jsonl", "Merge shards"],
  ],
  async run(files, flags, io) {
    const { reportSaved } = await import("../commands/saved.js");
    return finish(io, await reportSaved(files, flags.out), flags);
  },
});
