import { defineCommand } from "./command.js";
import { REPORT_FLAGS } from "./flags.js";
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
