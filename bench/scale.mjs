// Time and memory at ten times the size.
import { BIN, NOISY, node, row, temporary, time, times } from "./support/measure.mjs";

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

// In process, since start-up would hide the growth of the smaller run. Input tokens stand in for the bytes sent.
const { run } = await import("../dist/lib/index.js");
const scenarioOf = (size, isChain) => ({
  prompt: "Go.",
  tools: [{ name: "read", latency: { median: 500, p95: 900 } }],
  calls: Array.from({ length: size }, (_, id) => ({
    id: `c${id}`,
    tool: "read",
    input: { id },
    after: isChain && id ? [`c${id - 1}`] : [],
  })),
});
async function timed(size, isChain, strategies) {
  const runs = [];
  while (runs.length < 3) {
    const startedAt = performance.now();
    const { results } = await run({ scenarios: [scenarioOf(size, isChain)], strategies, trials: 1 });
    runs.push({ ms: performance.now() - startedAt, tokens: results[0].inputTokens });
  }
  return runs.sort((a, b) => a.ms - b.ms)[1];
}
await timed(50, true);
for (const [work, size, isChain, strategies] of [
  ["1,000 calls in one response", 1000, false, ["batched", "parallel", "eager"]],
  ["1,000 calls, one a response", 1000, false, ["serial"]],
  ["A chain of 200 rounds", 200, true, undefined],
]) {
  const [small, large] = [await timed(size / 10, isChain, strategies), await timed(size, isChain, strategies)];
  const [growth, sent] = [large.ms / small.ms, large.tokens / small.tokens];
  row(
    work,
    time(large.ms),
    `A tenth: ${time(small.ms)}`,
    `${times(growth)} the time for ${times(sent)} the input`,
    "No faster than the input",
    growth <= sent,
  );
}
