// An app with quick tools of its own, whose data is in the file that its first argument names. Further words are its faults.
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [file, ...words] = process.argv.slice(2);
const has = (word) => words.includes(word);
const load = () => JSON.parse(readFileSync(file, "utf8"));
const save = (changes) => writeFileSync(file, JSON.stringify({ ...load(), ...changes }));

let isInUse = false;
async function query(result) {
  if (isInUse && (has("one-session") || has("crashes"))) throw new Error("The session is busy.");
  isInUse = true;
  await sleep(has("slow") ? 150 : 2);
  isInUse = false;
  return result;
}

async function add({ cents }) {
  const before = await query(load().cents);
  save({ cents: before + cents });
  return { status: "done", at: Date.now() };
}

const tools = {
  get_order: () => (has("throws") ? Promise.reject(new Error("No column named totl.")) : query({ total: 2500 })),
  get_balance: () => query({ cents: load().cents }),
  add_credit: add,
  async issue_refund(input) {
    if (load().isRefunded) throw new Error("That order has already been refunded.");
    save({ isRefunded: true });
    return add(input);
  },
};

async function run({ id, name, input }) {
  const result = { type: "tool_result", tool_use_id: id };
  try {
    return { ...result, content: JSON.stringify(await tools[name](input)) };
  } catch (error) {
    if (has("crashes")) throw error;
    return { ...result, content: error.message, is_error: true };
  }
}

async function ask(body) {
  const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, {
    method: "POST",
    headers: { "content-type": "application/json", "anthropic-version": "2023-06-01" },
    body: JSON.stringify({ model: "claude-haiku-4-5", max_tokens: 500, ...body }),
  });
  return (await response.json()).content;
}

const messages = [{ role: "user", content: "Refund the order, and add some credit." }];
const guard = () => ask({ system: "Is this abuse?", messages: [...messages] });
if (has("guard-first")) await guard();
if (has("guard-beside")) void guard();
for (;;) {
  const content = await ask({
    messages,
    tools: Object.keys(tools).map((name) => ({ name, input_schema: { type: "object" } })),
  });
  const calls = content.filter(({ type }) => type === "tool_use");
  if (!calls.length) break;
  if (has("hangs")) await sleep(600_000);
  const results = [];
  const isTogether = has("races") || (!has("in-turn") && calls.every(({ name }) => name.startsWith("get_")));
  if (isTogether) results.push(...(await Promise.all(calls.map(run))));
  else for (const call of calls) results.push(await run(call));
  messages.push({ role: "assistant", content }, { role: "user", content: results });
}
