// Time and peak memory at ten times the input. Each command runs once at each size, as a whole process.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { BIN, mebibytes, NOISY, node, row, temporary, time, times } from "./support/measure.mjs";
import { exchanges, RECORDERS } from "./support/traffic.mjs";

const listed = (count, itemOf) => Array.from({ length: count }, (_, index) => itemOf(index));
const latency = { median: 500, p95: 900 };
const runOf = (scenario, ...flags) => ["run", temporary("scenario.json", { prompt: "Go.", ...scenario }), ...flags];
const runFile = (trials) => temporary(`${trials}.jsonl`);

const reads = (count, afterOf = () => []) => ({
  tools: [{ name: "read", latency }],
  calls: listed(count, (id) => ({ id: `c${id}`, tool: "read", input: { id }, after: afterOf(id) })),
});
const chain = (count) => reads(count, (id) => (id ? [`c${id - 1}`] : []));
const suite = (count) =>
  temporary("suite.json", {
    tools: reads(0).tools,
    tasks: listed(count, (id) => ({ prompt: `Task ${id}`, calls: reads(2 + (id % 4)).calls })),
  });
const ARMS = [
  ["claude-sonnet-5-6", "claude-haiku-5-5", "gpt-5.5", "gpt-6-astra"].flatMap((model) => ["--model", model]),
  ["own", "mild", "strong"].flatMap((system) => ["--system", system]),
].flat();
const writes = (count) => ({
  tools: [{ name: "save", effect: "write", resource: "id", latency }],
  calls: listed(count, (id) => ({ tool: "save", input: { id } })),
});

function har(count) {
  writeFileSync(temporary("log.har"), RECORDERS.HAR([...exchanges(count)]));
  return temporary("log.har");
}

/** A stand-in for the API, on loopback, that looks up the ids in quick-app.mjs's question and then answers. */
async function startModel() {
  const model = createServer(async (request, response) => {
    const { messages, tools } = JSON.parse(Buffer.concat(await request.toArray()));
    const ids = messages.length === 1 ? messages[0].content.match(/ORD-\d+|[\da-f-]{36}/g) : [];
    const calls = ids.map((id, at) => ({
      type: "tool_use",
      id: `toolu_${randomUUID()}`,
      name: tools[at].name,
      input: { id },
    }));
    const content = calls.length ? calls : [{ type: "text", text: "It is on its way." }];
    const ending = {
      stop_reason: calls.length ? "tool_use" : "end_turn",
      usage: { input_tokens: 10, output_tokens: 10 },
    };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ role: "assistant", content, ...ending }));
  }).listen(0, "127.0.0.1");
  await once(model, "listening");
  return model;
}

const app = (users) => [
  "--agent",
  `"${process.execPath}" "${join(import.meta.dirname, "support/quick-app.mjs")}" ${users}`,
];

export async function growth() {
  const model = await startModel();
  const record = ["record", "--base-url", `http://127.0.0.1:${model.address().port}`];
  const pages = ["html", "md", "xml", "csv", "json"].flatMap((ending) => ["--out", temporary(`report.${ending}`)]);
  // A row may read the file that an earlier one wrote.
  const commands = [
    ["`run`, # trials to a run file", 100_000, (n) => runOf(NOISY, "--trials", n, "--out", runFile(n))],
    ["`report`, # trials in five formats", 100_000, (n) => ["report", runFile(n), ...pages]],
    ["`run`, # calls in one response", 2000, (n) => runOf(reads(n))],
    ["`run`, a chain of # rounds", 2000, (n) => runOf(chain(n))],
    ["`run`, # writes to different resources", 5000, (n) => runOf(writes(n), "--trials", 2)],
    ["`run`, a chain of # calls in a script", 100, (n) => runOf(chain(n), "--strategy", "programmatic")],
    ["`run`, # calls in the background", 500, (n) => runOf(reads(n), "--strategy", "background")],
    [
      "`run`, # tasks in 12 arms, to a page",
      10_000,
      (n) => ["run", suite(n), ...ARMS, "--out", temporary("suite.html")],
    ],
    ["`analyze`, a HAR of # requests", 5000, (n) => ["analyze", har(n)]],
    ["`record`, # conversations", 500, (n) => [...record, ...app(n), "--out", temporary(`${n}.yaml`)]],
    ["`gate`, # conversations", 500, (n) => ["gate", temporary(`${n}.yaml`), ...app(n), "--allow-unchecked"]],
  ];
  const shown = ({ ms, peakMib }) => `${time(ms)}, ${mebibytes(peakMib)}`;
  for (const [work, size, argsOf] of commands) {
    const small = await node([BIN, ...argsOf(size / 10)], true);
    const large = await node([BIN, ...argsOf(size)], true);
    const ratios = [large.ms / small.ms, large.peakMib / small.peakMib];
    const name = work.replace("#", size.toLocaleString("en"));
    row(
      name,
      shown(large),
      `A tenth: ${shown(small)}`,
      ratios.map(times).join(", "),
      "At most 10×",
      Math.max(...ratios) <= 10,
    );
  }
  model.close();
}
