import { describe, expect, it } from "vitest";
import { callOutput, functionCall, functionTool, PROMPT, READS, served } from "../support/api.js";
import { result, use, user } from "../support/logs.js";

const toolOf = (name, more = {}) => ({ name, input_schema: { type: "object" }, ...more });
const BASES = {
  "/messages": {
    model: "claude-opus-4-5",
    max_tokens: 2000,
    tools: READS.map((name) => toolOf(name)),
    messages: [PROMPT],
  },
  "/responses": { model: "gpt-6-sol", tools: READS.map((name) => functionTool(name)), input: [PROMPT] },
  "/chat/completions": { model: "gpt-4.1", messages: [PROMPT] },
};
const ask = async (path, change, headers) => (await served(path)).post({ ...BASES[path], ...change }, headers);

const withResult = (content) => ({
  "/messages": {
    messages: [PROMPT, { role: "assistant", content: [use("a", "get_stock")] }, user([result("a", content)])],
  },
  "/responses": { input: [PROMPT, functionCall("a", "get_stock"), callOutput({ call_id: "a" }, content)] },
  "/chat/completions": {
    messages: [
      PROMPT,
      {
        role: "assistant",
        tool_calls: [{ id: "a", type: "function", function: { name: "get_stock", arguments: "{}" } }],
      },
      { role: "tool", tool_call_id: "a", content },
    ],
  },
});

describe("the mock accepts", () => {
  const shell = { type: "shell_call", call_id: "sh", action: {}, environment: { type: "container_reference" } };
  it.each([
    [
      "a system message that only configures",
      "/messages",
      { messages: [PROMPT, { role: "system", output_config: { effort: "low" } }] },
    ],
    ["the choice of an MCP tool", "/responses", { tool_choice: { type: "mcp", server_label: "wiki", name: "ask" } }],
    [
      "a hosted shell's output",
      "/responses",
      { input: [PROMPT, shell, { type: "shell_call_output", call_id: "sh", output: [] }] },
    ],
    [
      "an output that names no call",
      "/responses",
      { input: [PROMPT, { type: "function_call_output", id: "fco_1", output: "ok" }] },
    ],
    ["an effort on Opus 4.5", "/messages", { output_config: { effort: "low" } }],
  ])("%s", async (_, path, change) => {
    expect((await ask(path, change)).http).toBe(200);
  });

  it("a thinking budget over max_tokens, only with interleaved thinking", async () => {
    const change = { thinking: { type: "enabled", budget_tokens: 4000 } };
    expect((await ask("/messages", change, { "anthropic-beta": "interleaved-thinking-2025-05-14" })).http).toBe(200);
    expect((await ask("/messages", change)).http).toBe(400);
  });
});

describe("the mock refuses", () => {
  it.each([
    ["/messages", "messages.2.content.0.tool_result.content", "text"],
    ["/responses", "input[2].output", "input_text"],
    ["/chat/completions", "messages[2].content", "text"],
  ])("a result that was never made into text, on %s", async (path, place, type) => {
    for (const content of [{ stock: 3 }, [{ stock: 3 }], 3]) {
      expect((await ask(path, withResult(content)[path])).error?.message).toContain(place);
    }
    expect((await ask(path, withResult([{ type, text: "3" }])[path])).http).toBe(200);
  });

  const dotted = functionTool("shop.stock");
  it.each([
    ["/messages", { tools: [toolOf("shop.stock")] }, "tools.0.custom.name: String should match pattern"],
    ["/messages", { tools: [toolOf("a"), toolOf("a")] }, "tools: Tool names must be unique."],
    [
      "/messages",
      { model: "claude-haiku-4-5", output_config: { effort: "low" } },
      "does not support the effort parameter",
    ],
    ["/messages", { thinking: { type: "adaptive" } }, "adaptive thinking is not supported on this model"],
    ["/messages", { messages: [PROMPT, { role: "system", output_config: {} }] }, "messages.1.content"],
    ["/responses", { tools: [dotted] }, "Invalid 'tools[0].name': string does not match pattern."],
    ["/responses", { tools: [{ type: "namespace", name: "shop", tools: [dotted] }] }, "'tools[0].tools[0].name'"],
    [
      "/responses",
      { input: [PROMPT, { type: "additional_tools", role: "developer", tools: [dotted] }] },
      "'input[1].tools[0].name'",
    ],
    ["/responses", { model: "gpt-6.2-sol", reasoning: { effort: "none" } }, "'none' is not supported"],
    ["/chat/completions", { tools: [{ type: "function", function: { name: "a b" } }] }, "'tools[0].function.name'"],
    ["/chat/completions", { model: "gpt-6.2-astra", reasoning_effort: "none" }, "'none' is not supported"],
  ])("request %#, on %s", async (path, change, words) => {
    expect(await ask(path, change)).toMatchObject({ http: 400, error: { message: expect.stringContaining(words) } });
  });
});

describe("the prefix check", () => {
  const tools = [
    toolOf("get_stock"),
    toolOf("get_quote"),
    toolOf("invoice", { defer_loading: true }),
    toolOf("notify"),
  ];

  /** Runs three rounds, each with a thinking block. Gives the status of the last request, once it has been edited. */
  async function statusAfter({ keeps = [0, 1, 2], ...change }) {
    const { post } = await served("/messages");
    const base = { model: "claude-sonnet-5-6", max_tokens: 2000, tools };
    const rounds = [];
    const messagesWith = (kept) => [
      PROMPT,
      ...rounds.flatMap(([thinking, ...calls], round) => [
        { role: "assistant", content: kept.includes(round) ? [thinking, ...calls] : calls },
        user(calls.map(({ id }) => result(id))),
      ]),
    ];
    while (rounds.length < 3) rounds.push((await post({ ...base, messages: messagesWith([0, 1, 2]) })).content);
    return (await post({ ...base, messages: messagesWith(keeps), ...change })).http;
  }

  it.each([
    ["the first thinking block dropped", { keeps: [1, 2] }, 200],
    ["only the latest thinking block kept", { keeps: [2] }, 200],
    ["a new deferred tool", { tools: [...tools, toolOf("more", { defer_loading: true })] }, 200],
    ["the tools in another order", { tools: tools.toReversed() }, 200],
    ["a thinking block dropped between others", { keeps: [0, 2] }, 400],
    ["a new tool that is not deferred", { tools: [...tools, toolOf("more")] }, 400],
    ["an edit to a deferred tool that was used", { tools: tools.with(2, { ...tools[2], description: "New." }) }, 400],
    ["a new system prompt before the only block kept", { keeps: [2], system: "New." }, 400],
  ])("answers %s", async (_, change, status) => {
    expect(await statusAfter(change)).toBe(status);
  });
});

describe("requests for no output", () => {
  it("count the input of a Responses request", async () => {
    const { usage } = await ask("/responses", {});
    const count = await (await served("/responses/input_tokens")).post(BASES["/responses"]);
    expect(count).toEqual({ http: 200, object: "response.input_tokens", input_tokens: usage.input_tokens });
  });

  it("warm the cache with max_tokens 0, plain or streamed", async () => {
    const ending = { stop_reason: "max_tokens" };
    expect(await ask("/messages", { max_tokens: 0 })).toMatchObject({
      ...ending,
      content: [],
      usage: { output_tokens: 0 },
    });
    const { events } = await ask("/messages", { max_tokens: 0, stream: true });
    expect(events).toMatchObject([{ type: "message_start" }, { delta: ending }, { type: "message_stop" }]);
  });
});
