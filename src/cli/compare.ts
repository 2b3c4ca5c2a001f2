import { defineCommand, OUTPUT_FLAGS } from "./command.js";
import { finish } from "./io.js";

export const compare = defineCommand({
  name: "compare",
  takes: "RUN RUN...",
  summary: "Compare saved runs with the first one",
  flags: OUTPUT_FLAGS,
  examples: [["before.jsonl after.jsonl", "See what changed, and whether it is more than noise"]],
  async run(files, flags, io) {
    const { compareSaved } = await import("../commands/saved.js");
    return finish(io, await compareSaved(files, flags.out), flags);
  },
});
