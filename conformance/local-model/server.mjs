import { spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { temporary } from "../../bench/support/measure.mjs";

const START_TIMEOUT_MS = 120_000;
const TEMPLATE = join(import.meta.dirname, "tools.jinja");

/** Starts llama.cpp's server on loopback, until this process ends. Port 0 takes any free port. */
export async function startServer({ program, model, port, threads, template = TEMPLATE, more = [] }) {
  const logFile = temporary(`${basename(model)}.log`);
  const log = () => readFileSync(logFile, "utf8");
  const args = [
    ["--model", model, "--alias", "smollm2", "--chat-template-file", template],
    ["--host", "127.0.0.1", "--port", port, "--metrics", "--parallel", 1, "--temp", 0],
    threads ? ["--threads", threads] : [],
    more,
  ];
  const output = openSync(logFile, "w");
  const child = spawn(program, args.flat().map(String), { stdio: ["ignore", output, output] });
  closeSync(output);
  process.on("exit", () => child.kill());
  let failure = "";
  child.on("error", (error) => {
    failure = error.message;
  });

  const deadline = Date.now() + START_TIMEOUT_MS;
  const address = () => /server is listening on (http:\S+)/.exec(log())?.[1];
  while (!address()) {
    if (child.exitCode !== null || child.signalCode || Date.now() > deadline)
      throw new Error(`${program} did not start. ${failure}\n${log().slice(-2000)}`.trim());
    await sleep(100);
  }
  const url = address();

  /** The server's own totals so far. They do not come from the `usage` of its responses, which abreast reads. */
  async function tokens() {
    const metrics = await (await fetch(`${url}/metrics`)).text();
    const metric = (name) => Number(new RegExp(`^llamacpp:${name} (.+)`, "m").exec(metrics)?.[1]);
    const output = metric("tokens_predicted_total");
    // After a request, its slot holds the whole prompt, and all of the output but the last token.
    const held = [...log().matchAll(/stop processing: n_tokens = (\d+)/g)];
    const input = held.reduce((sum, [, count]) => sum + Number(count) + 1, 0) - output;
    // This metric counts only the input that the server had to process.
    return { input, cached: input - metric("prompt_tokens_total"), output };
  }
  return { url, tokens };
}
