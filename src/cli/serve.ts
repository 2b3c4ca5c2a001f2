import { once } from "node:events";
import { InputError } from "../base/errors.js";
import { findingItem, itemBlocks } from "../report/blocks.js";
import { printable } from "../report/text.js";
import { defineCommand, WRITE_FLAGS, whole } from "./command.js";
import { EXIT, printBlocks } from "./io.js";

const shellQuoted = (value: string): string =>
  /^[\w:/.-]+$/.test(value) ? value : `'${printable(value).replaceAll("'", "'\\''")}'`;

export const serve = defineCommand({
  name: "serve",
  takes: "SCENARIO",
  summary: "Serve the mock API and a scenario's tools on loopback",
  flags: {
    port: whole("Port on 127.0.0.1 (default: any free one)"),
    seed: whole("Seed for latencies and failures (default 1)"),
    ...WRITE_FLAGS,
  },
  examples: [["meridian --port 4010", "Try an agent by hand"]],
  async run([scenario, ...others], { port, seed, allowWrites }, io) {
    if (scenario === undefined || others.length)
      throw new InputError('serve takes one scenario, as in "abreast serve meridian".');
    const server = await (await import("../commands/serve.js")).serve(scenario, {
      port,
      seed,
      allowWrites,
      onFinding(finding) {
        const item = findingItem(finding);
        printBlocks(io, itemBlocks([{ ...item, label: `Conversation ${finding.conversation}: ${item.label}` }]));
      },
    });
    const interrupts = io.interrupts();
    const variables = Object.entries(server.env);
    const exports = variables.map(([name, value]) => `export ${name}=${shellQuoted(value)}`).join("\n");
    io.stdout.write(
      `The mock is listening on ${server.url}\nSet these for your agent:\n\n${exports}\n\nFindings appear here. Ctrl-C stops it.\n`,
    );
    if (!interrupts.aborted) await once(interrupts, "abort");
    await server.close();
    return EXIT.done;
  },
});
