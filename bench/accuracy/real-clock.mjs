// How far each trial on the real clock, the first included, is from the same trial on the virtual one.
import { readFileSync } from "node:fs";
import { BIN, node, row, temporary, time } from "../support/measure.mjs";

console.log("| Work | Real clock | Compared with | Error | Target |\n| --- | --- | --- | --- | --- |");

const short = {
  prompt: "Go.",
  tools: [1000, 800, 600].map((latency, index) => ({ name: `tool_${index}`, latency })),
  mock: { first_token: 400, per_call: 100, answer: 600 },
};

for (const [work, scenario] of [
  ["trials of 2.5 to 4.9 s", temporary("short.json", short)],
  ["cities", "cities"],
  ["meridian", "meridian"],
]) {
  const walls = async (clock) => {
    const file = temporary(`${clock}.jsonl`);
    await node([BIN, "run", scenario, "--clock", clock, "--trials", 3, "--out", file]);
    const trials = readFileSync(file, "utf8")
      .trim()
      .split("\n")
      .slice(1)
      .map(JSON.parse)
      .sort((a, b) => a.trial - b.trial);
    return trials.flatMap(({ traces }) =>
      Object.values(traces).map(({ requests }) => requests.at(-1).endMs - requests[0].startMs),
    );
  };
  const [real, virtual] = [await walls("real"), await walls("virtual")];
  const errors = real.map((ms, index) => Math.abs(ms / virtual[index] - 1));
  const worst = errors.indexOf(Math.max(...errors));
  const off = `${(errors[worst] * 100).toFixed(2)}% (${time(real[worst] - virtual[worst])}) off`;
  row(
    `Real clock, ${work}: the worst of ${real.length}`,
    `${real[worst].toFixed(0)} ms`,
    `Virtual: ${virtual[worst].toFixed(0)} ms`,
    off,
    "Within 0.5%",
    errors[worst] <= 0.005,
  );
}
