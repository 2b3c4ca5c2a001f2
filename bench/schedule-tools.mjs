// What scheduleTools adds to a call, for each way in which a framework passes its context.
// The tools do nothing, and each figure is the median of 5 runs.
import { scheduleTools } from "../dist/lib/tools.js";
import { row, sideBySide } from "./support/measure.mjs";

const CALLS = 12_000;
const MAX_ADDED_US = 50;

const signal = new AbortController().signal;
const WORK = {
  "one call at a time": [1, () => undefined],
  "batches of 8": [8, () => undefined],
  "one batch of 12,000": [CALLS, () => undefined],
  "Vercel's context": [8, (toolCallId, messages) => ({ toolCallId, messages, abortSignal: signal })],
  "a timeout": [8, () => undefined, 60_000],
  "an MCP session": [8, () => ({ sessionId: "s", signal, sendNotification() {} })],
};

for (const [name, [size, contextOf, timeoutMs]] of Object.entries(WORK)) {
  const plain = { read: async () => 1, write: async () => 2 };
  const ids = Array.from({ length: size }, (_, index) => index + 1);
  const runWith = (tools) => async () => {
    for (let done = 0; done < CALLS; done += size) {
      const messages = [{}];
      await Promise.all(ids.map((id) => tools[id % 4 ? "read" : "write"]({}, contextOf(id, messages))));
    }
  };
  const scheduled = scheduleTools(plain, { writes: ["write"], maxConcurrency: 8, timeoutMs });
  const ms = await sideBySide({ scheduled: runWith(scheduled), plain: runWith(plain) }, 5);
  const micros = (total) => `${((total * 1000) / CALLS).toFixed(1)} µs`;
  const added = ms.scheduled - ms.plain;
  const isMet = (added * 1000) / CALLS < MAX_ADDED_US;
  row(`scheduleTools, ${name}`, micros(ms.scheduled), micros(ms.plain), `adds ${micros(added)}`, "Under 50 µs", isMet);
}
