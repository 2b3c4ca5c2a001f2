// node conformance/local-model/suite.mjs OUT.jsonl [--sample N] [--threads N] [--llama-server PATH]
// Compares SmolLM2-1.7B, under two prompts, with SmolLM2-360M on the bundled suite. Run it again to resume.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { BIN, temporary } from "../../bench/support/measure.mjs";
import { installModel, installServer, trainedPrompt } from "./install.mjs";
import { startServer } from "./server.mjs";

const text = { type: "string" };
const options = { sample: { ...text, default: "30" }, threads: text, "llama-server": text };
const { positionals, values } = parseArgs({ allowPositionals: true, options });
const [out = "batching.jsonl"] = positionals;

const template = temporary("trained.jinja");
const form = readFileSync(join(import.meta.dirname, "trained.jinja"), "utf8");
writeFileSync(template, form.replace("TRAINED_PROMPT", trainedPrompt));

const program = values["llama-server"] ?? installServer();
const models = [];
for (const size of ["1.7B", "360M"]) {
  // The small model can repeat itself until the context is full.
  const more = ["--ctx-size", 4096];
  const { url } = await startServer({
    program,
    model: installModel(size),
    port: 0,
    threads: values.threads,
    template,
    more,
  });
  models.push("--model", `smollm2-${size}@${url}/v1`);
}

const args = [
  ["run", "batching", "--live", "--api", "openai-chat", ...models, "--system", "own", "--system", "own+strong"],
  ["--sample", values.sample, "--full", "--concurrency", 1, "--request-cap", 1200],
  existsSync(out) ? ["--resume", out] : ["--out", out],
];
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ANTHROPIC|OPENAI)_/.test(name)));
const [status] = await once(
  spawn(process.execPath, [BIN, ...args.flat().map(String)], { stdio: "inherit", env }),
  "exit",
);
process.exit(status);
