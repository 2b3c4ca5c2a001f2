// node conformance/bfcl/run.mjs
// Imports BFCL's four parallel sets, has a loopback model give scripted answers, and compares `correct` with the verdict
// of BFCL's own checker. The data and the checker come from the package bfcl-eval (Apache-2.0), which pip fetches.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { BIN, node, temporary } from "../../bench/support/measure.mjs";

const installed = join(import.meta.dirname, ".installed");
const python = (...args) => execFileSync("python3", args, { maxBuffer: 2 ** 28 });
if (!existsSync(installed))
  python("-m", "pip", "install", "--quiet", "--no-deps", "--target", installed, "bfcl-eval==2026.3.23");
const answers = JSON.parse(python(join(import.meta.dirname, "answers.py"), installed));

const suite = temporary("bfcl");
for (const file of new Set(answers.map((answer) => answer.file)))
  await node([BIN, "init", "--from", file, "--out", suite]);

// The mock's run lists each task's prompt, by which the model knows the case.
const listed = temporary("mock.jsonl");
await node([
  BIN,
  "run",
  suite,
  "--trials",
  1,
  "--strategy",
  "parallel",
  "--model",
  "a",
  "--model",
  "b",
  "--out",
  listed,
]);
const { readRun } = await (await import("jiti"))
  .createJiti(import.meta.url, { fsCache: false })
  .import("../../src/trace/run-file.ts");
const caseOf = new Map();
const keyOf = (prompt, tools) => JSON.stringify([prompt, tools]);
await readRun(listed, ({ setups }) => {
  for (const { scenario } of setups)
    caseOf.set(
      keyOf(
        scenario.prompt,
        scenario.tools.map(({ name }) => name),
      ),
      scenario.name,
    );
  return () => {};
});

const slug = (text) => text.replace(/[^\w-]/g, "_");
const scripts = new Map(answers.map((answer) => [`${slug(answer.kind)} ${slug(answer.id)}`, answer]));
const server = createServer(async (request, response) => {
  const { model, messages, tools } = JSON.parse(Buffer.concat(await request.toArray()));
  const names = tools.map((tool) => tool.function.name);
  const { calls } = scripts.get(`${model} ${caseOf.get(keyOf(messages.at(-1).content, names))}`);
  const tool_calls = calls.map(([tool, input], index) => ({
    index,
    id: `c${index}`,
    type: "function",
    function: { name: names[tool], arguments: JSON.stringify(input) },
  }));
  const choice = { index: 0, delta: { role: "assistant", tool_calls }, finish_reason: "tool_calls" };
  const chunk = { id: "c", model, choices: [choice], usage: { prompt_tokens: 1, completion_tokens: 1 } };
  response
    .writeHead(200, { "content-type": "text/event-stream" })
    .end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
}).listen(0, "127.0.0.1");
await once(server, "listening");

const kinds = [...new Set(answers.map(({ kind }) => kind))];
const live = [
  "--live",
  "--api",
  "openai-chat",
  "--base-url",
  `http://127.0.0.1:${server.address().port}/v1`,
  "--request-cap",
  10_000,
];
const models = kinds.flatMap((kind) => ["--model", slug(kind)]);
const { stdout } = await node([
  BIN,
  "run",
  suite,
  ...live,
  ...models,
  "--full",
  "--out",
  temporary("live.jsonl"),
  "--json",
]);
server.close();

const { leaderboard, suite: facts } = JSON.parse(stdout);
console.log("| Answer | Cases | BFCL accepts | abreast agrees |\n|---|---|---|---|");
for (const kind of kinds) {
  const arm = leaderboard.findIndex(({ model }) => model === slug(kind));
  // With one round and no extra call allowed, a good trial is a correct one.
  const differ = facts.tasks.filter(
    ({ task, scores }) => Boolean(scores[arm]) !== scripts.get(`${slug(kind)} ${task}`).valid,
  );
  const all = answers.filter((answer) => answer.kind === kind);
  const agreed = 1 - differ.length / all.length;
  if (agreed < 0.99 || leaderboard[arm].tasks !== all.length) process.exitCode = 1;
  const others = differ.length ? ` (not ${differ.map(({ task }) => task).join(", ")})` : "";
  console.log(
    `| ${kind} | ${leaderboard[arm].tasks} | ${all.filter(({ valid }) => valid).length} | ${(100 * agreed).toFixed(1)}%${others} |`,
  );
}
