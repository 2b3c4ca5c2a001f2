// An app with no SDK and instant tools, which serves COUNT users, eight at a time. Each has an order and an id of its own.
import { randomUUID } from "node:crypto";

const system = `You are a support agent. ${"Follow the rules of the shop. ".repeat(100)}`;
const tools = ["get_order", "get_customer"].map((name) => ({ name, input_schema: { type: "object" } }));

async function converse(user) {
  const messages = [{ role: "user", content: `Where is ORD-${1000 + user}? My case is ${randomUUID()}.` }];
  for (;;) {
    const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, {
      method: "POST",
      headers: { "anthropic-version": "2026-10-21" },
      body: JSON.stringify({ model: "claude-haiku-4-5", max_tokens: 999, system, tools, messages }),
    });
    const { content } = await response.json();
    const calls = content.filter(({ type }) => type === "tool_use");
    if (!calls.length) return;
    if (calls.some(({ input }) => !messages[0].content.includes(input.id)))
      throw new Error("That is another user's id.");
    const results = calls.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "Found." }));
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
}

const users = Array(Number(process.argv[2])).keys();
await Promise.all(
  Array.from({ length: 8 }, async () => {
    for (const user of users) await converse(user);
  }),
);
