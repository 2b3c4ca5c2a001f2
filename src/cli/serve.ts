import { once } from "node:events";
import { InputError } from "../base/errors.js";
import { formatMs, plural } from "../base/format.js";
import { present } from "../base/lists.js";
import type { EndedTurn, ServeOptions } from "../commands/serve/index.js";
import { itemBlocks } from "../report/blocks.js";
import { findingItem } from "../report/kinds/shared.js";
import { oneLine } from "../report/text.js";
import { defineCommand, RUN_OUTPUT_FLAGS, seed, WRITE_FLAGS, whole } from "./command.js";
import { EXIT, exportLines, finish, messageText, printBlocks, type Stream } from "./io.js";

function turnLine({ conversation, name, role, startedBy, turn, requests, rounds, calls, wallMs }: EndedTurn): string {
  const about = present([
    name,
    role === "side" && "side",
    startedBy && `started by ${startedBy.tool} in ${startedBy.conversation}`,
    turn > 0 && `turn ${turn + 1}`,
  ]);
  const work = present([
    plural(requests, "request"),
    calls > 0 && `${plural(calls, "call")} in ${plural(rounds, "round")}`,
  ]);
  return `Conversation ${conversation}${about.length ? ` (${oneLine(about.join(", "))})` : ""}: ${work.join(", ")}, ${formatMs(wallMs)}\n`;
}

/** Under load, a write for each conversation would take a tenth of the server's time. */
const WRITE_EVERY_MS = 50;

/** Writes at once, unless it has just written. */
function throttled(stream: Stream): Stream & { flush(): void } {
  let held: string[] | undefined;
  const flush = (): void => {
    if (held?.length) stream.write(held.join(""));
    held = undefined;
  };
  const write = (text: string): unknown => {
    if (held) return held.push(text);
    held = [];
    setTimeout(flush, WRITE_EVERY_MS).unref();
    return stream.write(text);
  };
  return { isTTY: stream.isTTY, columns: stream.columns, write, flush };
}

export const serve = defineCommand({
  name: "serve",
  takes: "SCENARIO",
  summary: "Serve the mock API and a scenario's tools on this machine",
  details: [
    "It prints the variables to set for an agent that you start yourself, and then each conversation and finding. Ctrl-C stops it, and prints a summary.",
  ],
  flags: {
    port: whole("The port on 127.0.0.1 (default: any free one)"),
    seed,
    ...WRITE_FLAGS,
    ...RUN_OUTPUT_FLAGS,
  },
  examples: [["meridian --port 4010", "Try an agent by hand"]],
  async run([scenario, ...others], flags, io) {
    if (scenario === undefined || others.length)
      throw new InputError('serve takes one scenario, as in "abreast serve meridian".');
    const stdout = throttled(flags.json ? io.stderr : io.stdout);
    const listeners: ServeOptions = {
      onTurn: (turn) => stdout.write(turnLine(turn)),
      onNotice: (text) => stdout.write(messageText(io, text)),
      onFinding(finding) {
        const item = findingItem(finding);
        printBlocks(
          { ...io, stdout },
          itemBlocks([{ ...item, label: `Conversation ${finding.conversation}: ${item.label}` }]),
        );
      },
    };
    const { serveAndReport } = await import("../commands/serve/index.js");
    const interrupts = io.interrupts();
    const report = await serveAndReport(
      scenario,
      { ...flags, ...listeners, signal: interrupts },
      async ({ url, env }) => {
        const outlook = "Conversations and findings appear here. Ctrl-C stops it, and prints a summary.";
        stdout.write(
          `The mock is listening on ${url}\nSet these for your agent:\n\n${exportLines(env)}\n\n${outlook}\n`,
        );
        if (!interrupts.aborted) await once(interrupts, "abort");
        stdout.write("\n");
      },
    ).finally(stdout.flush);
    // Ctrl-C is the ordinary way to end it, however few conversations there were.
    return finish(io, report, flags) === EXIT.badInput ? EXIT.badInput : EXIT.done;
  },
});
