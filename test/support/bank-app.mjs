// An app whose results hold private data and fresh ids. CHANGE names a fault or a change.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { observeTools } from "../../dist/lib/tools.js";

const is = (change) => process.env.CHANGE === change;
const account = `acc_${randomUUID()}`;
const tools = observeTools({
  get_customer: () => sleep(2, { name: "Ottoline", card: is("type") ? 1 : "4111111111111111", account }),
  get_rates: () => sleep(2, "Savings accrue quarterly. The reset code is 938271."),
  get_limits: (input) =>
    input.account === account ? sleep(2, { daily: 500 }) : Promise.reject(new Error("No account.")),
  send_letter: () => sleep(2, "Posted."),
  save_note: () => sleep(2, "Filed."),
  close_account: () => "Closed.",
  ...(is("new") && { get_loans: () => "None." }),
});
const run = async ({ id, name, input }) => ({
  type: "tool_result",
  tool_use_id: id,
  content: JSON.stringify(await tools[name](input)),
});

const messages = [{ role: "user", content: "Write to my neighbour about her limits." }];
for (;;) {
  const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, {
    method: "POST",
    headers: { "x-api-key": process.env.ANTHROPIC_API_KEY, "anthropic-version": "2023-06-01" },
    body: JSON.stringify({
      model: "claude-sonnet-5",
      max_tokens: 1024,
      system: `You work at a ${is("new") ? "credit union" : "bank"}. The case is ${randomUUID()}.`,
      tools: Object.keys(tools).map((name) => ({
        name,
        description: `Runs ${name}.`,
        input_schema: { type: "object" },
      })),
      messages,
    }),
  });
  const { content } = await response.json();
  const calls = content.filter(({ type }) => type === "tool_use");
  if (!calls.length) break;
  const results = [];
  if (is("race") || calls[0].name.startsWith("get_")) results.push(...(await Promise.all(calls.map(run))));
  else for (const call of calls) results.push(await run(call));
  if (is("swap") && calls[0].name === "get_customer" && calls[1])
    [results[0].content, results[1].content] = [results[1].content, results[0].content];
  messages.push({ role: "assistant", content }, { role: "user", content: results });
}
