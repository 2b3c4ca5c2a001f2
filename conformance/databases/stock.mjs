// A hand-written loop on PostgreSQL, through pg. MODE is "racing", "fixed", "write lock" or "read lock".
import Anthropic from "@anthropic-ai/sdk";
import pg from "pg";
import { observeTools, scheduleTools } from "../../dist/lib/tools.js";

const { MODE } = process.env;
const pool = new pg.Pool();
let lock = Promise.resolve();

function query(effect, text) {
  const run = async () => JSON.stringify((await pool.query("SELECT $1::text AS value", [text])).rows);
  const isLocked = MODE === `${effect} lock` || (MODE === "read lock" && effect === "write");
  if (!isLocked) return run();
  lock = lock.then(run);
  return lock;
}

const plain = {
  get_time: () => query("read", "noon"),
  get_stock: ({ sku }) => query("read", sku),
  send_message: ({ to }) => query("write", to),
};
const tools = MODE === "fixed" ? scheduleTools(plain, { writes: ["send_message"] }) : observeTools(plain);
const definitions = Object.keys(tools).map((name) => ({ name, input_schema: { type: "object" } }));
const messages = [{ role: "user", content: process.env.ABREAST_PROMPT }];
for (;;) {
  const request = { model: "claude-haiku-4-5", max_tokens: 1024, tools: definitions, messages };
  const { content } = await new Anthropic().messages.create(request);
  const calls = content.filter(({ type }) => type === "tool_use");
  if (!calls.length) break;
  const answer = async ({ id, name, input }) => ({
    type: "tool_result",
    tool_use_id: id,
    content: await tools[name](input),
  });
  messages.push({ role: "assistant", content }, { role: "user", content: await Promise.all(calls.map(answer)) });
}
await pool.end();
