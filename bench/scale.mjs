// Time and memory at ten times the size, and with tools that fail. The runs are whole processes, in all four strategies.
// The last three rows are medians of 3.
import { BIN, NOISY, node, row, sideBySide, temporary, time, times } from "./support/measure.mjs";

const show = ({ ms, peakMib }) => `${time(ms)}, ${peakMib.toFixed(0)} MiB`;

const file = temporary("noisy.json", NOISY);
const commands = {
  "mock trials, to a run file": (trials) => ["run", file, "--trials", trials, "--out", temporary(`${trials}.jsonl`)],
  "trials, read by report": (trials) => ["report", temporary(`${trials}.jsonl`)],
};
for (const [work, args] of Object.entries(commands)) {
  const [small, large] = [await node([BIN, ...args(10_000)], true), await node([BIN, ...args(100_000)], true)];
  const isMet = large.ms <= 10 * small.ms && large.peakMib < 300;
  row(
    `100,000 ${work}`,
    show(large),
    `10,000: ${show(small)}`,
    `${times(large.ms / small.ms)} the time`,
    "Linear, under 300 MiB",
    isMet,
  );
}

const scenarioOf = (size, { isChain, fails } = {}) => ({
  prompt: "Go.",
  tools: [{ name: "read", latency: { median: 500, p95: 900 }, fails }],
  calls: Array.from({ length: size }, (_, id) => ({
    id: `c${id}`,
    tool: "read",
    input: { id },
    after: isChain && id ? [`c${id - 1}`] : [],
  })),
});

for (const [work, other, most, scenarios, ...flags] of [
  [
    "500 trials of 40 calls, 5% of which fail",
    "None fail",
    2.5,
    [scenarioOf(40, { fails: "5%" }), scenarioOf(40)],
    "--trials",
    500,
  ],
  ["2,000 calls", "200", 10, [2000, 200].map((size) => scenarioOf(size))],
  ["A chain of 2,000 rounds", "200", 10, [2000, 200].map((size) => scenarioOf(size, { isChain: true }))],
]) {
  const peakMib = {};
  const task = (name, scenario) => {
    const args = [BIN, "run", temporary(`${name}.json`, scenario), ...flags];
    return async () => (peakMib[name] = (await node(args, true)).peakMib);
  };
  const ms = await sideBySide({ hard: task("hard", scenarios[0]), easy: task("easy", scenarios[1]) }, 3);
  const [hard, easy] = ["hard", "easy"].map((name) => show({ ms: ms[name], peakMib: peakMib[name] }));
  row(
    work,
    hard,
    `${other}: ${easy}`,
    `${times(ms.hard / ms.easy)} the time`,
    `At most ${most}×`,
    ms.hard <= most * ms.easy,
  );
}
