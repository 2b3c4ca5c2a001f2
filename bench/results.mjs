// A gate of one trial on an app with long results, which all differ in two fields, so that each must be taken apart.
// The time is that of the whole command, with its four runs of the app. The memory is abreast's.
import { join } from "node:path";
import { BIN, mebibytes, node, row, temporary, time, times } from "./support/measure.mjs";

const CALLS_IN_BATCH = 10;
const listed = (count, itemOf) => Array.from({ length: count }, (_, index) => itemOf(index));

function gate(results) {
  const users = results / CALLS_IN_BATCH;
  const calls = listed(CALLS_IN_BATCH, (id) => ({ tool: "read", input: { id } }));
  const scenario = temporary("long.json", {
    recorded: true,
    tools: [{ name: "read", latency: 1 }],
    conversations: listed(users, (user) => ({ prompt: `Read for user${user}.`, calls })),
    mock: { first_token: 0, per_call: 0, answer: 0 },
    gate: { pass_rate: "100%", drop_to: "1%", allow_unchecked: true },
  });
  const agent = `"${process.execPath}" "${join(import.meta.dirname, "support/long-results.mjs")}" ${users}`;
  return node([BIN, "gate", scenario, "--agent", agent], true);
}

export async function results() {
  const [small, large] = [await gate(1000), await gate(10_000)];
  const shown = ({ ms, peakMib }) => `${time(ms)}, ${mebibytes(peakMib)}`;
  const ratios = [large.ms / small.ms, large.peakMib / small.peakMib];
  // Start-up is a small part here, so the time is allowed a little noise.
  row(
    "`gate`, 10,000 results of 100 kB",
    shown(large),
    `A tenth: ${shown(small)}`,
    ratios.map(times).join(", "),
    "About 10×",
    Math.max(...ratios) <= 11,
  );
}
