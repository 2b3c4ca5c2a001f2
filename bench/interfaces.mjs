// The other commands and the library, on a small input and a large one.
// Each figure is the median of 3 whole processes.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { BIN, node, ROOT, row, sideBySide, temporary, time, times } from "./support/measure.mjs";

const library = pathToFileURL(join(ROOT, "dist/lib/index.js"));
const program = (source) => ["--input-type=module", "-e", `const abreast = await import("${library}"); ${source}`];
const saved = async (trials, seed) => {
  const file = temporary(`${trials}-${seed}.jsonl`);
  await node([BIN, "run", "long-loop", "--trials", trials, "--seed", seed, "--out", file]);
  return file;
};
const [small, large] = [
  [await saved(500, 1), await saved(500, 2)],
  [await saved(5000, 1), await saved(5000, 2)],
];
const listed = (count, itemOf) => Array.from({ length: count }, (_, index) => itemOf(index));
const models = (count) => listed(count, (index) => ["--model", `claude-m${index}`]).flat();
const execute = (calls) =>
  program(
    `await abreast.executeCalls(Array(${calls}).fill({ id: "a", name: "a" }), { a: { effect: "read", run: () => 1 } }, { maxConcurrency: 8 })`,
  );
const outputs = ["html", "md", "xml", "csv", "json", "trace.json"].flatMap((ending) => [
  "--out",
  temporary(`report.${ending}`),
]);
const tools = (count) =>
  listed(count, (index) => ({ name: `get_${index}`, input_schema: { type: "object" }, latency: 5 }));
const runOf = (name, scenario) => [BIN, "run", temporary(name, { prompt: "Go.", ...scenario }), "--trials", 2];
const writes = (count) => ({
  tools: [{ name: "save", effect: "write", resource: "id", latency: { median: 500, p95: 900 } }],
  calls: listed(count, (id) => ({ tool: "save", input: { id } })),
});

for (const [work, smaller, ...commands] of [
  [
    "gate, 130 arms",
    "13",
    ...[10, 1].map((count) => [BIN, "gate", join(ROOT, "scenarios"), "--mock", ...models(count)]),
  ],
  [
    "gate, a baseline of 5,000 trials",
    "500",
    ...[large, small].map(([file]) => [BIN, "gate", "long-loop", "--mock", "--baseline", file]),
  ],
  ["compare, two runs of 5,000 trials", "500", ...[large, small].map((files) => [BIN, "compare", ...files])],
  [
    "run fan-out (40 calls), 2,000 trials",
    "200",
    ...[2000, 200].map((trials) => [BIN, "run", "fan-out", "--trials", trials]),
  ],
  [
    "Library run(), 5,000 trials",
    "500",
    ...[5000, 500].map((trials) => program(`await abreast.run({ scenarios: ["order"], trials: ${trials} })`)),
  ],
  ["report, 5,000 trials in six formats", "500", ...[large, small].map(([file]) => [BIN, "report", file, ...outputs])],
  ["run, 2,000 tools", "200", ...[2000, 200].map((count) => runOf(`tools-${count}.json`, { tools: tools(count) }))],
  [
    "run, 5,000 writes to different resources",
    "500",
    ...[5000, 500].map((count) => runOf(`writes-${count}.json`, writes(count))),
  ],
  ["Library executeCalls(), 100,000 calls", "10,000", execute(100_000), execute(10_000)],
]) {
  const ms = await sideBySide({ large: () => node(commands[0]), small: () => node(commands[1]) }, 3);
  const growth = ms.large / ms.small;
  row(work, time(ms.large), `${smaller}: ${time(ms.small)}`, `${times(growth)} the time`, "At most 10×", growth <= 10);
}
