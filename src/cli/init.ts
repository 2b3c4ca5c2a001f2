import { PROVIDER_NAMES } from "../api/providers.js";
import { InputError } from "../base/errors.js";
import { listOf, plural, shellQuoted } from "../base/format.js";
import { present } from "../base/lists.js";
import type { Written } from "../commands/init.js";
import { itemBlocks, noteItem, paragraph } from "../report/blocks.js";
import { tableOf } from "../report/tables.js";
import { defineCommand, EFFECT_FLAGS, MCP_FLAGS, single } from "./command.js";
import { EXIT, type ExitCode, type Io, printBlocks } from "./io.js";

const CAVEATS: Partial<Record<Written["kind"], string>> = {
  log: "It holds text copied from the log: prompts, tool inputs and results. Read it before you share or commit it.",
  tools: "Its prompt and latencies are placeholders. Put in your own.",
  server:
    "Its prompt and inputs are made up. Put in your own. It holds the server's command or URL, so read it before you share it.",
  tasks: "It points to the file of tasks. Its latencies, and any tools that the tasks do not define, are placeholders.",
  bfcl: "BFCL has no times, so the latencies are placeholders.",
};

async function writeWorkflow(scenario: string, io: Io): Promise<ExitCode> {
  const { path, secrets, hasAbreast } = await (await import("../commands/workflow.js")).initWorkflow(scenario);
  const notes = [
    !hasAbreast &&
      'The workflow runs the abreast in your package.json, which has none yet. Add it with "npm install -D" and the git URL of abreast, also in a Python project.',
    secrets.length > 0 && `Add ${listOf(secrets)} to the repository's secrets.`,
    "If the app needs a database, other settings, or packages that no manifest lists, add them to the job.",
  ];
  printBlocks(io, [paragraph(`Wrote ${path}.`), ...itemBlocks(present(notes).map(noteItem))]);
  return EXIT.done;
}

export const init = defineCommand({
  name: "init",
  takes: "[PATH]",
  summary: "Write a scenario to start from",
  details: ["PATH is a .yaml or .json file, or a folder. The default is scenario.yaml. No file is ever overwritten."],
  flags: {
    from: single(
      `Make it from this file: a log, a list of tasks, cases of the BFCL benchmark, or a tool list (${PROVIDER_NAMES.join(", ")} or MCP)`,
      String,
    ),
    ...MCP_FLAGS,
    ci: single("In place of a scenario, write a GitHub Actions workflow that gates this recorded app", String),
    out: single("The same as PATH", String),
    conversation: single(
      'For a log: the place where a conversation starts, as "abreast analyze" shows it (default: the one with the most calls)',
      String,
    ),
    answers: single("For BFCL: the file of answers (default: in possible_answer, beside the cases)", String),
    ...EFFECT_FLAGS,
  },
  examples: [
    ["", "Write an example with comments"],
    ["--from traffic.har", "Use the tools, calls and times in your agent's log"],
    ['--mcp "node server.js"', "Use an MCP server's real tools"],
    ["--ci app.yaml", "Gate a recorded app on every pull request"],
    ["bfcl --from BFCL_v4_parallel.json", "Write a folder with a scenario for each case"],
  ],
  async run(names, flags, io) {
    const paths = flags.out ? [...names, flags.out] : names;
    if (flags.ci && (paths.length || flags.from || flags.mcp))
      throw new InputError("--ci takes only the scenario of a recorded app. Leave out the rest.");
    if (flags.ci) return writeWorkflow(flags.ci, io);
    if (paths.length > 1)
      throw new InputError(
        `init is given ${paths.length} paths. Give one path to write, and name the source with --from.`,
      );
    const needsSource = (["conversation", "answers", "read", "write"] as const).find(
      (flag) => flags[flag] && !flags.from && !(flags.mcp && flag in EFFECT_FLAGS),
    );
    if (needsSource) throw new InputError(`--${needsSource} has nothing to apply to. Add --from FILE.`);
    if (flags.mcp && flags.from) throw new InputError("--mcp and --from cannot be used together. Give only one.");
    if (flags.header && !flags.mcp) throw new InputError("--header has nothing to apply to. Add --mcp URL.");
    const { initScenarios } = await import("../commands/init.js");
    const {
      kind,
      files,
      path,
      skipped,
      unset = [],
    } = await initScenarios({ ...flags, path: paths[0], signal: flags.mcp ? io.interrupts() : undefined });
    const notes = [
      CAVEATS[kind],
      unset.length && `Credentials are not written. Put them in the environment, as ${listOf(unset)}.`,
      skipped && (await import("../logs/outcomes.js")).describeSkipped(skipped),
    ];
    const what = files.length > 1 ? `${plural(files.length, "scenario")} in ${path}` : path;
    printBlocks(io, [
      paragraph(`Wrote ${what}. Next: abreast run ${shellQuoted(path)}`),
      ...itemBlocks(present(notes).map(noteItem)),
    ]);
    return EXIT.done;
  },
});

export const list = defineCommand({
  name: "list",
  takes: "",
  summary: "List the bundled scenarios",
  details: [],
  flags: { json: { type: "boolean", describe: "Print JSON, with each scenario's file" } },
  examples: [["--json", "Find the file of a scenario, to copy it"]],
  async run(_, flags, io) {
    const { bundledScenarioFiles, bundledSuiteFiles, loadScenarios } = await import("../scenario/load.js");
    const loaded = await loadScenarios(bundledScenarioFiles());
    const suites = await Promise.all(
      bundledSuiteFiles().map(async (file) => (await loadScenarios([file])).slice(0, 1)),
    );
    const entries = [...loaded, ...suites.flat()].map(({ scenario: { name, description = null }, file, suite }) => ({
      name: suite?.name ?? name,
      description,
      file,
    }));
    const table = tableOf("Scenarios", entries, [
      ["scenario", ({ name }) => name, "text"],
      ["shows", ({ description }) => description, "text"],
    ]);
    if (flags.json) io.stdout.write(`${JSON.stringify(entries, null, 2)}\n`);
    else printBlocks(io, [table]);
    return EXIT.done;
  },
});
