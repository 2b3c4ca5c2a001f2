// An app whose one tool gives 100 kB of JSON, with a time and an id that are new in every call.
// It has as many conversations as its argument says, each with one batch of ten calls.
import { randomUUID } from "node:crypto";

const rows = Array.from({ length: 2000 }, (_, row) => ({ sku: `part-${row}`, cents: 7 * row, shelf: "upper left" }));
const tools = [{ name: "read", input_schema: { type: "object" } }];

async function ask(messages) {
  const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, {
    method: "POST",
    headers: { "content-type": "application/json", "anthropic-version": "2023-06-01" },
    body: JSON.stringify({ model: "a-model", max_tokens: 4096, tools, messages }),
  });
  return (await response.json()).content;
}

for (let user = 0; user < Number(process.argv[2]); user++) {
  const messages = [{ role: "user", content: `Read for user${user}.` }];
  for (let content = await ask(messages); content[0].type === "tool_use"; content = await ask(messages)) {
    const resultOf = ({ id }) => ({
      type: "tool_result",
      tool_use_id: id,
      content: JSON.stringify({ id: randomUUID(), at: Date.now(), rows }),
    });
    // It clears old results, as a long conversation must.
    for (const block of messages.length > 1 ? messages.at(-1).content : []) block.content = "[cleared]";
    messages.push({ role: "assistant", content }, { role: "user", content: content.map(resultOf) });
  }
}
