// A loop with a pool of 8, sound unless told to have one fault: node pool-agent.mjs [FAULT]
// Faults: groups, pool=N, sleep=MS (before each write but the first), twice, no-locks. With locks, writes queue by path.
import { setTimeout as sleep } from "node:timers/promises";

const [word, amount] = (process.argv[2] ?? "").split("=");
const { env } = process;
const post = (url, body) =>
  fetch(url, { method: "POST", headers: { "anthropic-version": "x" }, body: JSON.stringify(body) });
const isWrite = ({ name }) => env.ABREAST_WRITE_TOOLS.split(",").includes(name);
const size = word === "pool" ? Number(amount) : 8;

async function run({ id, name, input }) {
  const content = await (await post(`${env.ABREAST_TOOLS_URL}/${name}`, input)).text();
  return { type: "tool_result", tool_use_id: id, content };
}

async function pooled(calls) {
  const [queue, results] = [calls.entries(), []];
  const work = async () => {
    for (const [index, call] of queue) results[index] = await run(call);
  };
  await Promise.all(Array.from({ length: size }, work));
  return results;
}

async function runAll(calls) {
  if (word === "no-locks") return Promise.all(calls.map(run));
  if (word === "locks") {
    const last = {};
    const queued = (call) => (last[call.input.path] = Promise.resolve(last[call.input.path]).then(() => run(call)));
    return Promise.all(calls.map(queued));
  }
  const results = [];
  if (calls.some(isWrite)) {
    if (word === "twice") await run(calls[0]);
    for (const call of calls) {
      if (word === "sleep" && results.length) await sleep(Number(amount));
      results.push(await run(call));
    }
    return results;
  }
  const step = word === "groups" ? size : calls.length;
  for (let at = 0; at < calls.length; at += step) results.push(...(await pooled(calls.slice(at, at + step))));
  return results;
}

const tools = await (await fetch(env.ABREAST_TOOLS_URL)).json();
const messages = [{ role: "user", content: env.ABREAST_PROMPT }];
for (;;) {
  const body = { model: env.ABREAST_MODEL, max_tokens: 8192, tools, messages };
  const { content } = await (await post(`${env.ANTHROPIC_BASE_URL}/v1/messages`, body)).json();
  const calls = content.filter(({ type }) => type === "tool_use");
  if (!calls.length) break;
  messages.push({ role: "assistant", content }, { role: "user", content: await runAll(calls) });
}
