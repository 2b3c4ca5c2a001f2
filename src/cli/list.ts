import { tableOf } from "../report/tables.js";
import { defineCommand } from "./command.js";
import { EXIT, printBlocks } from "./io.js";

export const list = defineCommand({
  name: "list",
  takes: "",
  summary: "List the bundled scenarios",
  details: [],
  flags: { json: { type: "boolean", describe: "Print JSON, with each scenario's file" } },
  examples: [["--json", "Find the file of a scenario, to copy it"]],
  async run(_, flags, io) {
    const { bundledScenarioFiles, loadScenarios } = await import("../scenario/load.js");
    const loaded = await loadScenarios(bundledScenarioFiles());
    const entries = loaded.map(({ scenario: { name, description = null }, file }) => ({ name, description, file }));
    const table = tableOf(entries, [
      ["scenario", ({ name }) => name, "text"],
      ["shows", ({ description }) => description, "text"],
    ]);
    if (flags.json) io.stdout.write(`${JSON.stringify(entries, null, 2)}\n`);
    else printBlocks(io, [table]);
    return EXIT.done;
  },
});
