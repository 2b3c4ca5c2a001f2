// Serves three users at once, and asks for a title: node busy-agent.mjs [FAULT USER] [apart=MS] [in-turn] [own]
// Only the user with that number gets the fault.
import { setTimeout as sleep } from "node:timers/promises";

const words = process.argv.slice(2);
const {
  ANTHROPIC_BASE_URL: base,
  ABREAST_TOOLS_URL: toolsUrl,
  ABREAST_MODEL: model,
  ABREAST_PROMPT: prompt,
} = process.env;
const apartMs = Number(words.find((word) => word.startsWith("apart="))?.slice(6) ?? 0);
const post = (url, body) =>
  fetch(url, { method: "POST", headers: { "anthropic-version": "x" }, body: JSON.stringify(body) });
const tools = await (await fetch(toolsUrl)).json();

async function ask(messages, more) {
  const response = await post(`${base}/v1/messages`, { model, max_tokens: 4096, messages, ...more });
  return response.status >= 500 ? ask(messages, more) : ((await response.json()).content ?? []);
}

async function run({ id, name, input }) {
  const content = words.includes("own")
    ? await sleep(5, "Done.")
    : await (await post(`${toolsUrl}/${name}`, input)).text();
  return { type: "tool_result", tool_use_id: id, content };
}

async function serve(user, onAnswered = () => {}) {
  const fault = words[1] === String(user) && words[0];
  const messages = [{ role: "user", content: prompt }];
  for (;;) {
    const content = await ask(messages, { tools });
    // Equal reads that run at the same time could be any user's. So serial ones run beside the others' writes.
    if (words[0] !== "ran-serially" || messages.length > 1) onAnswered();
    const calls = content.filter((block) => block.type === "tool_use");
    if (!calls.length || fault === "missing-result") return;
    const isWrite = /^(create|send)_/.test(calls[0].name);
    // Otherwise only the machine's speed would tell the racing writes from the other users' equal ones.
    if (isWrite && !fault && words[0] === "write-race") await allBegun.then(() => served[words[1]]);
    const isInTurn = fault !== "write-race" && (fault === "ran-serially" || isWrite);
    const results = isInTurn ? [] : await Promise.all(calls.map(run));
    for (const call of isInTurn ? calls : []) results.push(await run(call));
    const turns = fault === "split-history" ? results.map((result) => [result]) : [results];
    messages.push({ role: "assistant", content }, ...turns.map((content) => ({ role: "user", content })));
  }
}

// Each user begins once the one before has had a response, so that users and conversations have the same numbers.
const served = [];
async function beginAll() {
  for (const user of [0, 1, 2]) {
    await new Promise((begun) => served.push(serve(user, begun)));
    if (words.includes("in-turn")) await served.at(-1);
    if (apartMs) await sleep(apartMs);
  }
}
const allBegun = beginAll();
await allBegun;
await Promise.all(served);
await ask([{ role: "user", content: "Give this a title." }], { max_tokens: 5 });
