import { describe, expect, it } from "vitest";
import { createMock } from "../../src/msw.js";
import { fetchFrom } from "../support/api.js";
import { bundled, INSTANT } from "../support/scenarios.js";

async function api(path, headers = { "anthropic-version": "2026-10-21" }) {
  const mock = await createMock({ ...bundled("meridian"), mock: INSTANT });
  const post = async (body) => {
    const response = await fetchFrom(mock.handlers)(`http://mock.invalid/v1${path}`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
    });
    return { status: response.status, ...(await response.json()), http: response.status };
  };
  return { post, mock };
}

const user = (content) => ({ role: "user", content });
const prompt = user("Go.");

describe("the Messages mock", () => {
  const tools = bundled("meridian").tools.map(({ name, input_schema }) => ({ name, input_schema }));
  const base = { model: "claude-sonnet-5", max_tokens: 2000, tools, messages: [prompt] };
  const use = (id) => ({ type: "tool_use", id, name: "get_site_weather", input: { site: "Riverside" } });
  const result = (id, more) => ({ type: "tool_result", tool_use_id: id, content: "ok", ...more });
  const asked = (...ids) => ({ role: "assistant", content: ids.map(use) });
  const history = (...messages) => ({ messages: [prompt, ...messages] });
  const missing = (id) =>
    `messages.1: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${id}. Each \`tool_use\` block must have a corresponding \`tool_result\` block in the next message.`;

  it.each([
    [history(asked("a", "b", "c"), user([result("a")])), missing("b, c")],
    [history(asked("a"), user([{ type: "text", text: "Here:" }, result("a")])), missing("a")],
    [
      history(asked("a"), user([result("a"), result("z")])),
      "messages.2.content.1: unexpected `tool_use_id` found in `tool_result` blocks: z.",
    ],
    [history(asked("a", "a"), user([result("a")])), "messages.1.content.1: `tool_use` ids must be unique"],
    [
      history(asked("a"), user([result("a"), result("a")])),
      "messages.2.content.1: each tool_use must have a single result. Found multiple `tool_result` blocks with id: a",
    ],
    [{ disable_parallel_tool_use: true }, "disable_parallel_tool_use: Extra inputs are not permitted"],
    [
      { tool_choice: { type: "none", disable_parallel_tool_use: true } },
      "tool_choice.none.disable_parallel_tool_use: Extra inputs are not permitted",
    ],
    [{ temperature: 1 }, "temperature: Extra inputs are not permitted"],
    [
      { model: "claude-opus-5-6", tool_choice: { type: "any" } },
      'tool_choice: type "tool" and "any" are not supported for this model.',
    ],
    [
      { model: "claude-haiku-4-5", thinking: { type: "enabled", budget_tokens: 1024 }, tool_choice: { type: "any" } },
      "Thinking may not be enabled when tool_choice forces tool use.",
    ],
    [{ tool_choice: { type: "tool", name: "nope" } }, "Tool 'nope' not found in provided tools"],
    [{ tools: undefined, tool_choice: { type: "any" } }, "tool_choice.any may only be specified while providing tools"],
    [
      { tool_choice: { type: "function" } },
      "tool_choice: Input tag 'function' found using 'type' does not match any of the expected tags: 'auto', 'any', 'tool', 'none'",
    ],
    [history({ role: "assistant", content: "Well," }), "This model does not support assistant message prefill."],
    [
      { thinking: { type: "enabled", budget_tokens: 1024 } },
      '"thinking.type.enabled" is not supported for this model.',
    ],
    [
      { model: "claude-haiku-4-5-20251001", thinking: { type: "adaptive" } },
      "adaptive thinking is not supported on this model",
    ],
    [{ max_tokens: undefined }, "max_tokens: Field required"],
  ])("refuses request %# as the API does", async (change, message) => {
    const { post } = await api("/messages");
    expect(await post({ ...base, ...change })).toMatchObject({
      http: 400,
      type: "error",
      error: { type: "invalid_request_error", message: expect.stringContaining(message) },
    });
  });

  it.each([
    ["results split over messages", history(asked("a", "b"), user([result("b")]), user([result("a")]))],
    ["text after the results", history(asked("a"), user([result("a"), { type: "text", text: "Go on." }]))],
    [
      "a running result that is completed later",
      {
        tools: [...tools, { type: "wait_20261101", name: "wait" }],
        ...history(
          asked("a"),
          user([result("a", { status: "running" })]),
          asked("b"),
          user([result("b"), result("a", { status: "completed" })]),
        ),
      },
    ],
  ])("accepts %s", async (_, change) => {
    expect((await (await api("/messages")).post({ ...base, ...change })).http).toBe(200);
  });

  it("takes a temperature under the old API version only, and needs a version", async () => {
    const body = { ...base, model: "claude-haiku-4-5", temperature: 0 };
    expect((await (await api("/messages", { "anthropic-version": "2023-06-01" })).post(body)).http).toBe(200);
    expect((await (await api("/messages", {})).post(base)).error.message).toContain("anthropic-version");
  });

  it("binds thinking to the conversation before it", async () => {
    const { post } = await api("/messages");
    const first = { ...base, model: "claude-sonnet-5-6" };
    const { content } = await post(first);
    const [thinking, ...calls] = content;
    const next = (blocks) => ({
      ...first,
      ...history({ role: "assistant", content: blocks }, user(calls.map(({ id }) => result(id)))),
    });
    expect((await post(next(content))).stop_reason).toBe("end_turn");
    expect((await post(next([{ ...thinking, thinking: "Hm." }, ...calls]))).error.message).toContain(
      "cannot be modified",
    );
    for (const edit of [{ system: "New." }, { tools: undefined }]) {
      expect((await post({ ...next(content), ...edit })).error.message).toContain(
        "messages.1.content.0: Invalid `signature` in `thinking` block.",
      );
    }
  });

  it("follows a thread, once, and bills its whole history", async () => {
    const { post } = await api("/messages");
    const first = await post({ ...base, thread: { type: "create" } });
    const results = user(first.content.slice(1).map(({ id }) => result(id)));
    const next = (id) =>
      post({
        model: base.model,
        max_tokens: 100,
        messages: [results],
        thread: { type: "continue", previous_message_id: id },
      });
    const second = await next(first.id);
    const whole = await post({ ...base, ...history({ role: "assistant", content: first.content }, results) });
    expect(second).toMatchObject({ stop_reason: "end_turn", usage: { input_tokens: whole.usage.input_tokens } });
    expect(await next(first.id)).toMatchObject({
      http: 400,
      error: { details: { error_code: "thread_already_continued" } },
    });
    expect(await next("msg_other")).toMatchObject({
      http: 404,
      error: { details: { error_code: "thread_not_found" } },
    });
  });

  it("makes exactly the calls that each tool_choice allows", async () => {
    const { post } = await api("/messages");
    const names = async (tool_choice) =>
      (await post({ ...base, tool_choice })).content.flatMap(({ name }) => name ?? []);
    expect(await names({ type: "any" })).toEqual(tools.map(({ name }) => name));
    expect(await names({ type: "auto", disable_parallel_tool_use: true })).toEqual(["get_project_status"]);
    expect(await names({ type: "tool", name: "get_permit_state" })).toEqual(["get_permit_state"]);
    expect(await names({ type: "none" })).toEqual([]);
  });
});

describe("the Chat Completions mock", () => {
  const base = {
    model: "llama",
    tools: [{ type: "function", function: { name: "get_site_weather" } }],
    messages: [prompt],
  };
  const asked = {
    role: "assistant",
    tool_calls: ["a", "b"].map((id) => ({
      id,
      type: "function",
      function: { name: "get_site_weather", arguments: "{}" },
    })),
  };
  const result = (id) => ({ role: "tool", tool_call_id: id, content: "ok" });

  it.each([
    [{ messages: [prompt, asked, result("a")] }, "The following tool_call_ids did not have response messages: b"],
    [{ messages: [prompt, result("a")] }, "must be a response to a preceeding message with 'tool_calls'."],
    [{ messages: [prompt, asked, result("a"), result("a")] }, "Duplicate value for 'tool_call_id' of a in message[3]"],
    [
      { model: "gpt-5.6-sol" },
      "Function tools with reasoning_effort are not supported for gpt-5.6-sol in /v1/chat/completions.",
    ],
    [{ tool_choice: { type: "required" } }, "Missing required parameter: 'tool_choice.function'."],
    [
      { tools: undefined, parallel_tool_calls: true },
      "'parallel_tool_calls' is only allowed when 'tools' are specified.",
    ],
  ])("refuses request %# as the API does", async (change, message) => {
    const { post } = await api("/chat/completions");
    expect(await post({ ...base, ...change })).toMatchObject({
      http: 400,
      error: { message: expect.stringContaining(message) },
    });
  });
});

describe("the Responses mock", () => {
  const base = { model: "gpt-6-sol", tools: [{ type: "function", name: "get_site_weather" }], input: [prompt] };
  const output = (call_id) => ({ type: "function_call_output", call_id, output: "ok" });

  it("refuses a missing or orphan output, and a call without its reasoning", async () => {
    const { post } = await api("/responses");
    const [reasoning, call] = (await post(base)).output;
    const message = async (...items) => (await post({ ...base, input: [prompt, ...items] })).error?.message;
    expect(await message(reasoning, call)).toBe(`No tool output found for function call ${call.call_id}.`);
    expect(await message(output("z"))).toBe("No tool call found for function call output with call_id z.");
    expect(await message(call, output(call.call_id))).toContain(
      `was provided without its required 'reasoning' item: '${reasoning.id}'.`,
    );
    expect(await message({ type: "item_reference", id: reasoning.id }, call, output(call.call_id))).toBeUndefined();
  });

  it("follows previous_response_id, unless the response was not stored", async () => {
    const { post } = await api("/responses");
    const next = async (first) =>
      post({ ...base, previous_response_id: first.id, input: [output(first.output[1].call_id)] });
    expect((await next(await post(base))).output.map(({ type }) => type)).toEqual(["message"]);
    expect((await next(await post({ ...base, store: false }))).error.code).toBe("previous_response_not_found");
  });
});
