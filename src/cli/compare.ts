import { defineCommand, OUTPUT_FLAGS } from "./command.js";
import { finish } from "./io.js";

export const compare = defineCommand({
  name: "compare",
  takes: "RUN RUN...",
  summary: "Set saved runs beside the first",
  flags: OUTPUT_FLAGS,
  examples: [["before.jsonl after.jsonl", "What changed, and is it clear?"]],
  async run(files, flags, io) {
    const { compareSaved } = await import("../commands/saved.js");
    return finish(io, await compareSaved(files, flags.out), flags);
  },
});
