import { describe, expect, it } from "vitest";
import {
  ANSWER,
  analyzeLines,
  callOutput,
  functionCall,
  functionTool,
  PROMPT,
  READS,
  responsesPair,
  served,
} from "../support/api.js";
import { kindsOf } from "../support/cli.js";

const model = "gpt-4.1";
const [STOCK, QUOTE] = READS.map((name) => functionTool(name));
const namespace = (...tools) => ({ type: "namespace", name: "shop", description: "", tools });
const additional = (...tools) => ({ type: "additional_tools", role: "developer", tools });
const update = (tools) => ({ type: "configuration_update", tools });
const called = (items) =>
  items.flatMap(({ namespace, name }) => (name ? [namespace, name].filter(Boolean).join(".") : []));

describe("the tools that the Responses mock calls", () => {
  const search = { type: "tool_search_call", call_id: "s", execution: "client", arguments: {} };
  const found = { type: "tool_search_output", call_id: "s", execution: "client", tools: [STOCK] };

  it.each([
    ["in a namespace", [namespace(STOCK), QUOTE], [], ["shop.get_stock", "get_quote"]],
    ["in additional_tools", [QUOTE], [additional(namespace(STOCK))], ["shop.get_stock", "get_quote"]],
    ["added by an update", [], [update({ add: [{ definition: STOCK }] })], ["get_stock"]],
    [
      "left by an update",
      [namespace(STOCK), { ...namespace(QUOTE), name: "desk" }],
      [update({ remove: [{ type: "namespace", name: "shop" }] })],
      ["desk.get_quote"],
    ],
    [
      "restored by an update",
      [STOCK, QUOTE],
      [update({ remove: [STOCK, QUOTE] }), update({ add: [{ reference: STOCK }] })],
      ["get_stock"],
    ],
    ["put in the place of others", [STOCK], [update({ replace: [{ definition: QUOTE }] })], ["get_quote"]],
    ["found by the client's search", [], [search, found], ["get_stock"]],
  ])("include those %s", async (_, tools, items, names) => {
    const { post } = await served("/responses");
    expect(called((await post({ model, tools, input: [PROMPT, ...items] })).output)).toEqual(names);
  });

  it("include those added earlier in a chain, and one that is forced", async () => {
    const { post, findings } = await served("/responses");
    const input = [additional(STOCK, QUOTE, functionTool("invoice")), PROMPT];
    const first = await post({ model, input });
    const second = await post({
      model,
      previous_response_id: first.id,
      input: first.output.map((call) => callOutput(call)),
    });
    const forced = await post({ model, input, tool_choice: QUOTE });
    expect([called(second.output), called(forced.output), findings]).toEqual([["invoice"], ["get_quote"], []]);
  });

  it("are only those that allowed_tools lists", async () => {
    const { post } = await served("/responses");
    const tool_choice = { type: "allowed_tools", mode: "auto", tools: [QUOTE] };
    expect(called((await post({ model, tools: [STOCK, QUOTE], tool_choice, input: "Go." })).output)).toEqual([
      "get_quote",
    ]);
  });

  it("get a custom_tool_call if they are custom, once, plain or streamed", async () => {
    const { post, findings } = await served("/responses");
    const request = { model, tools: [{ type: "custom", name: "get_stock" }], input: [PROMPT] };
    const [call] = (await post(request)).output;
    expect(call).toMatchObject({ type: "custom_tool_call", name: "get_stock", input: '{"sku":"A1"}' });
    const result = { ...callOutput(call), type: "custom_tool_call_output" };
    expect((await post({ ...request, input: [PROMPT, call, result] })).output).toMatchObject([{ type: "message" }]);
    const { events } = await post({ ...request, stream: true });
    expect(events.find(({ type }) => type === "response.custom_tool_call_input.delta").delta).toBe(call.input);
    expect(findings).toEqual([]);
  });
});

describe("the tools that the Chat Completions mock calls", () => {
  const [stock, quote] = READS.map((name) => ({ type: "function", function: { name } }));
  const custom = { type: "custom", custom: { name: "get_stock" } };
  const callsFor = async (more) =>
    (await (await served("/chat/completions")).post({ model, messages: [PROMPT], ...more })).choices[0].message
      .tool_calls;

  it("are only those that allowed_tools lists, or the custom one that is forced", async () => {
    const tool_choice = { type: "allowed_tools", allowed_tools: { mode: "required", tools: [quote] } };
    expect(await callsFor({ tools: [stock, quote], tool_choice })).toMatchObject([quote]);
    expect(await callsFor({ tools: [custom, quote], tool_choice: custom })).toMatchObject([
      { type: "custom", custom: { name: "get_stock", input: '{"sku":"A1"}' } },
    ]);
  });

  it("can be read back from the stream of a custom call", async () => {
    const request = { model, messages: [PROMPT], tools: [custom], stream: true };
    const { text, events } = await (await served("/chat/completions")).post(request);
    expect(events.flatMap(({ choices }) => choices[0].delta.tool_calls ?? [])).toMatchObject([
      { type: "custom", custom: { name: "get_stock" } },
      { custom: { input: '{"sku":"A1"}' } },
    ]);
    expect((await analyzeLines([{ request, response: text }])).totals.toolCalls).toBe(1);
  });
});

describe("the tools that the Messages mock calls", () => {
  const [stock, quote] = READS.map((name) => ({ name, input_schema: { type: "object" } }));
  const addition = { type: "tool_addition", tool: { type: "tool_definition", definition: stock } };
  const byName = (type) => ({ type, tool: { type: "tool_reference", name: "get_quote" } });
  const system = (...content) => [PROMPT, { role: "system", content }];
  const compacted = {
    role: "assistant",
    content: [{ type: "compaction", content: "So far.", tool_changes: [addition] }],
  };

  it.each([
    ["added", system(addition), READS],
    ["left after a removal", system(addition, byName("tool_removal")), ["get_stock"]],
    ["restored", system(byName("tool_removal"), addition, byName("tool_addition")), READS],
    ["added before a compaction", [compacted, PROMPT], READS],
  ])("include those %s", async (_, messages, names) => {
    const { post } = await served("/messages");
    const { content } = await post({ model: "claude-opus-5-6", max_tokens: 999, tools: [quote], messages });
    expect(called(content)).toEqual(names);
  });
});

describe("an async call", () => {
  const tools = [functionTool("get_stock", { async: true }), QUOTE, functionTool("invoice")];

  it("may be answered in a later request, but only once", async () => {
    const { post, findings } = await served("/responses");
    const input = [PROMPT];
    const next = async (...items) => {
      input.push(...items);
      const { output } = await post({ model, tools, input });
      input.push(...output);
      return output;
    };
    const [stock, quote] = await next();
    expect([stock.async, quote.async]).toEqual([true, undefined]);
    expect(await next(callOutput(quote, "Error: no quote"))).toMatchObject([{ name: "get_quote" }]);
    const [invoice] = await next(callOutput(input.at(-1)), { role: "user", content: "And:" }, callOutput(stock));
    expect([invoice.name, findings]).toEqual(["invoice", []]);
    await next(callOutput(invoice), callOutput(stock));
    expect(findings).toEqual(["extra-result"]);
  });

  it("does not excuse the result of another call", async () => {
    const { post } = await served("/responses");
    const input = [PROMPT, functionCall("a", "get_stock"), functionCall("b", "get_quote")];
    expect((await post({ model, tools, input })).error.message).toBe("No tool output found for function call b.");
  });

  it("is no fault in a log, of requests or of messages", async () => {
    const late = functionCall("call_late_0000", "get_stock", { async: true });
    const [a, b, c] = ["a", "b", "c"].map((id) => functionCall(`call_${id}_00000`, "get_quote"));
    const rounds = [
      [[late, a], [a]],
      [[b], [b]],
      [[c], [c, late]],
      [[ANSWER], []],
    ];
    let input = [PROMPT];
    const pairs = rounds.map(([output, answered], round) => {
      const pair = responsesPair({ input }, output, { id: `resp_${round}` });
      input = [...input, ...output, ...answered.map((call) => callOutput(call))];
      return pair;
    });
    for (const log of [pairs, input]) expect(kindsOf((await analyzeLines(log)).results[0])).toEqual([]);
  });
});

describe("the calls in a Responses log", () => {
  it("are not the model's own if its program made them", async () => {
    let input = [PROMPT];
    const pairs = ["a", "b", "c"].map((id) => {
      const call = functionCall(`call_${id}_00000`, `get_${id}`, { caller: { type: "program", caller_id: "p" } });
      const pair = responsesPair({ input }, [call], { id });
      input = [...input, call, callOutput(call)];
      return pair;
    });
    const { models, candidates } = await analyzeLines([...pairs, responsesPair({ input }, [ANSWER])]);
    expect([models[0].toolCalls, models[0].toolsPerResponse, candidates]).toEqual([3, null, []]);
  });

  it.each([
    ["client", "call_search_0", 1],
    ["server", null, 0],
  ])("count a search for tools only if the client runs it: %s", async (execution, call_id, count) => {
    const search = { type: "tool_search_call", call_id, execution, arguments: { query: "stock" } };
    const found = { type: "tool_search_output", call_id, execution, tools: [STOCK] };
    const log = [responsesPair({}, [search]), responsesPair({ input: [PROMPT, search, found] }, [ANSWER])];
    const { totals, results } = await analyzeLines(log);
    expect([totals.toolCalls, kindsOf(results[0])]).toEqual([count, []]);
  });

  it("leave out a hosted shell and its output", async () => {
    const shell = { type: "shell_call", call_id: "sh", action: {}, environment: { type: "container_reference" } };
    const call = functionCall("call_a_00000", "get_stock");
    const output = [shell, { type: "shell_call_output", call_id: "sh", output: [] }, call];
    const input = [PROMPT, ...output, callOutput(call)];
    for (const log of [
      [responsesPair({}, output), responsesPair({ input }, [ANSWER])],
      [...input, ANSWER],
    ]) {
      const { totals, results } = await analyzeLines(log);
      expect([totals.responses, totals.toolCalls, kindsOf(results[0])]).toEqual([2, 1, []]);
    }
  });
});
