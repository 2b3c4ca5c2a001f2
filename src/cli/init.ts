import { PROVIDER_NAMES } from "../api/providers.js";
import { InputError } from "../base/errors.js";
import { listOf, plural, shellQuoted } from "../base/format.js";
import { present } from "../base/lists.js";
import type { Written } from "../commands/init.js";
import { itemBlocks, noteItem, paragraph } from "../report/blocks.js";
import { EFFECT_FLAGS } from "./analyze.js";
import { defineCommand, MCP_FLAGS, single } from "./command.js";
import { EXIT, printBlocks } from "./io.js";

const CAVEATS: Partial<Record<Written["kind"], string>> = {
  log: "It holds text copied from the log: prompts, tool inputs and results. Read it before you share or commit it.",
  tools: "Its prompt and latencies are placeholders. Put in your own.",
  server:
    "Its prompt and inputs are made up. Put in your own. It holds the server's command or URL, so read it before you share it.",
  bfcl: "BFCL has no times, so the latencies are placeholders.",
};

export const init = defineCommand({
  name: "init",
  takes: "[PATH]",
  summary: "Write a scenario to start from",
  details: "PATH is a .yaml or .json file, or a folder; the default is scenario.yaml. No file is ever overwritten.",
  flags: {
    from: single(`A log, an ${PROVIDER_NAMES.join(", ")} or MCP tool list, or BFCL cases`, String),
    ...MCP_FLAGS,
    out: single("The same as PATH", String),
    conversation: single("Where the conversation starts (default: the one with the most calls)", String),
    answers: single("BFCL's answers (default: in possible_answer, beside the cases)", String),
    ...EFFECT_FLAGS,
  },
  examples: [
    ["", "A commented example"],
    ["--from traffic.har", "Your agent's own tools, calls and times"],
    ['--mcp "node server.js"', "An MCP server's real tools"],
    ["bfcl --from BFCL_v4_parallel.json", "A folder with a scenario for each case"],
  ],
  async run(names, flags, io) {
    const paths = flags.out ? [...names, flags.out] : names;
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
      skipped && (await import("../analysis/log/summarise.js")).describeSkipped(skipped),
    ];
    const what = files.length > 1 ? `${plural(files.length, "scenario")} in ${path}` : path;
    printBlocks(io, [
      paragraph(`Wrote ${what}. Next: abreast run ${shellQuoted(path)}`),
      ...itemBlocks(present(notes).map(noteItem)),
    ]);
    return EXIT.done;
  },
});
