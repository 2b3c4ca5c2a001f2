import { describe, expect, it } from "vitest";
import { edited, isEditable } from "../../src/api/edits.js";
import { pathOf, wireAt } from "../../src/api/index.js";

const user = { role: "user", content: "Hi." };
const contents = [{ role: "user", parts: [{ text: "Hi." }] }];
const marked = { type: "text", text: "Own.", cache_control: { type: "ephemeral" } };

/** For each API: its URL, a request whose system prompt is "Own.", and another model of its provider. */
const REQUESTS = [
  ["/v1/messages", { model: "claude-sonnet-5", system: "Own.", messages: [user] }, "claude-opus-5"],
  ["/v1/messages?beta=true", { model: "claude-sonnet-5", system: [marked], messages: [user] }, "claude-opus-5"],
  ["/v1/chat/completions", { model: "gpt-5.4", messages: [{ role: "developer", content: "Own." }, user] }, "gpt-6-sol"],
  ["/v1/responses", { model: "gpt-5.4", instructions: "Own.", input: "Hi." }, "gpt-6-sol"],
  ["/v1/responses", { model: "gpt-5.4", input: [{ role: "system", content: "Own." }, user] }, "gpt-6-sol"],
  [
    "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
    { system_instruction: { parts: { text: "Own." } }, contents },
    "gemini-3.8-pro",
  ],
  ["/v1beta/interactions", { model: "gemini-3.8-flash", system_instruction: "Own.", input: "Hi." }, "gemini-3.8-pro"],
  [
    "/model/us.amazon.nova-pro-v1%3A0/converse",
    { system: [{ text: "Own." }], messages: [{ role: "user", content: [{ text: "Hi." }] }] },
    "us.amazon.nova-lite-v1:0",
  ],
];

function sentAs(url, body, edits) {
  const read = (at, data) => wireAt(pathOf(at)).reader.readRequest(data, pathOf(at));
  const changed = edited(body, url, read(url, body), edits);
  return { ...read(changed.url, changed.body), body: changed.body };
}

describe.each(REQUESTS)("a request to %s", (url, body, model) => {
  it("gets another model, and nothing else", () => {
    expect(sentAs(url, body, { model })).toMatchObject({ model, system: "Own.", turns: [{ role: "user" }] });
  });

  it("gets a prompt beside its own, or in its place", () => {
    const words = (system) => sentAs(url, body, { system }).system.match(/\w+/g).sort();
    expect([words([null, "More."]), words(["More."])]).toEqual([["More", "Own"], ["More"]]);
  });
});

it("keeps the app's marks for the cache", () => {
  const [url, body] = REQUESTS[1];
  expect(sentAs(url, body, { system: [null, "More."] }).body.system).toEqual([marked, { type: "text", text: "More." }]);
});

it("refuses another provider's model, but not one whose maker is unknown", () => {
  const [url, body] = REQUESTS[0];
  expect(() => sentAs(url, body, { model: "gpt-5.4" })).toThrow(
    /gpt-5.4 is a model of OpenAI, but the app asks Anthropic/,
  );
  expect(sentAs(url, body, { model: "qwen3" }).model).toBe("qwen3");
});

it("leaves side requests alone", () => {
  const [url, body] = REQUESTS[0];
  const tools = [{ name: "verdict", input_schema: { type: "object" } }];
  const bodies = [body, { ...body, tools, tool_choice: { type: "any" } }, { ...body, tools }];
  expect(bodies.map((each) => isEditable(sentAs(url, each, {})))).toEqual([false, false, true]);
});
