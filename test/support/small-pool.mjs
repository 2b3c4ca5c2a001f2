// node small-pool.mjs SIZE: a loop that runs so many calls at a time, and throws if a tool is unknown.
import { ask, offer } from "./mcp-loop.mjs";

const url = process.env.ABREAST_TOOLS_URL;
const names = (await (await fetch(url)).json()).map(({ name }) => name);
const body = { messages: [{ role: "user", content: "Go." }], tools: names.map(offer) };

for (let message = await ask(process.env, body); message.tool_calls; message = await ask(process.env, body)) {
  const [waiting, results] = [message.tool_calls.entries(), []];
  const work = async () => {
    for (const [index, { id, function: call }] of waiting) {
      if (!names.includes(call.name)) throw new Error(`No tool is named ${call.name}`);
      const response = await fetch(`${url}/${call.name}`, { method: "POST", body: call.arguments });
      results[index] = { role: "tool", tool_call_id: id, content: await response.text() };
    }
  };
  await Promise.all(Array.from({ length: Number(process.argv[2]) }, work));
  body.messages.push(message, ...results);
}
