import { createServer } from "node:net";
import { join } from "node:path";
import { resultsIn, stub } from "./stub.js";

export const appCommand = (words = "") => `"${process.execPath}" "${join(import.meta.dirname, "app.mjs")}" ${words}`;

export const QUESTION = "May a lost order be refunded?";

/** What a sensible model would say to app.mjs. */
function reply(body) {
  const say = (text) => [{ type: "text", text }];
  const call = (name, input) => ({ type: "tool_use", id: `toolu_${crypto.randomUUID()}`, name, input });
  const results = resultsIn(body);
  const last = body.messages.at(-1).content;
  if (body.output_config) return say('{"abusive":false}');
  if (!body.tools) return say("A refund");
  if (body.system.includes("research"))
    return results.length ? say("Lost orders are refunded.") : [call("search_kb", { q: "refund" })];
  if (!results.length)
    return [call("read_note", { path: /\/tmp\S+txt/.exec(last)[0] }), call("research_policy", { question: QUESTION })];
  if (results[0].is_error) return say("The note cannot be read.");
  if (results.length === 2) return [call("issue_refund", { order: JSON.parse(results[0].content).order })];
  return typeof last === "string" ? [call("frobnicate", { what: "all" })] : say("It is done.");
}

/** Each response has 1,000 tokens in and 100 out. `before` gets each request's number, and may answer in its place. */
export function appModel(before = () => undefined) {
  return stub(async (body, number) => {
    const content = reply(body);
    const stop_reason = content[0].type === "text" ? "end_turn" : "tool_use";
    const message = {
      id: `msg_${number}`,
      type: "message",
      role: "assistant",
      model: body.model,
      content,
      stop_reason,
    };
    const text = JSON.stringify({ ...message, usage: { input_tokens: 1000, output_tokens: 100 } });
    return (await before(number)) ?? { headers: { "content-type": "application/json" }, text };
  });
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await new Promise((resolve) => server.once("listening", resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}
