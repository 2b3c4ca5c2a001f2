import { describe, expect, it } from "vitest";
import { WIRES } from "../../src/api/index.js";
import { ResponseReader } from "../../src/api/response.js";
import { toolsOnOffer } from "../../src/api/tools-on-offer.js";
import { plainUsage } from "../../src/api/usage.js";
import { offersSearch, searchCall } from "../../src/mock/calls.js";
import { functionTool, PROMPT } from "../support/api.js";

const WANTED = ["get_stock", "get_quote"];
const fields = (text, limit) => ({
  type: "object",
  properties: { [text]: { type: "string" }, [limit]: { type: "number" } },
  required: [text],
});

function answer(api, stream, call) {
  const { mock, reader } = WIRES[api];
  const reply = { serial: "mock1", model: "m", calls: [call], text: null, usage: plainUsage(9, 3) };
  const text = stream ? mock.renderStream(reply, {}).join("") : JSON.stringify(mock.renderBody(reply, {}));
  return new ResponseReader(reader, stream).feed(text).finish();
}

describe("Claude Code's ToolSearch", () => {
  const search = { name: "ToolSearch", description: 'Use "select:A,B".', input_schema: fields("query", "max_results") };
  const reminder = { role: "user", content: "Deferred:\nmcp__s__forget_stock\nmcp__s__get_stock\nmcp__s__get_quote" };
  const read = (messages, tools = [search]) => WIRES.anthropic.reader.readRequest({ messages, tools });

  it("is given full names if the request has them, and keywords if not", () => {
    expect(searchCall(read([reminder]), WANTED).input.query).toBe("select:mcp__s__get_stock,mcp__s__get_quote");
    expect(searchCall(read([PROMPT]), WANTED).input).toEqual({ query: "get_stock get_quote", max_results: 6 });
    expect(searchCall(read([PROMPT]), [])).toBeUndefined();
  });

  it.each([false, true])("is called once for each name, indirectly (stream %s)", (stream) => {
    const { body, reply } = answer("anthropic", stream, searchCall(read([reminder]), WANTED));
    expect(reply.parts).toMatchObject([{ name: "ToolSearch", indirect: true }]);
    const next = read([reminder, { role: "assistant", content: body.content }]);
    expect(searchCall(next, WANTED)).toBeUndefined();
    expect(searchCall(next, [...WANTED, "notify"]).input.query).toBe("notify");
  });

  it("is not the search that the provider runs", () => {
    const hosted = read([PROMPT], [{ type: "tool_search_tool_bm25_20251119", name: "tool_search_tool_bm25" }]);
    expect([offersSearch(read([PROMPT])), offersSearch(hosted)]).toEqual([true, false]);
  });
});

describe("the Responses API's tool_search", () => {
  const { reader, mock } = WIRES["openai-responses"];
  const search = { type: "tool_search", execution: "client", parameters: fields("query", "limit") };
  const read = (input, tool = search) => reader.readRequest({ model: "m", input, tools: [tool] });

  it.each([false, true])("is called once, indirectly, and brings tools (stream %s)", (stream) => {
    const { body, reply } = answer("openai-responses", stream, searchCall(read([PROMPT]), WANTED));
    const ids = { call_id: "call_mock1_0", execution: "client", status: "completed" };
    const input = { query: "get_stock get_quote", limit: 6 };
    expect(body.output).toEqual([{ id: "tsc_mock1_0", type: "tool_search_call", ...ids, arguments: input }]);
    expect(reply).toMatchObject({ stop: "tool_use", parts: [{ input, indirect: true }] });
    const tools = [{ type: "namespace", name: "mcp__s", tools: [functionTool("get_stock", { defer_loading: true })] }];
    const next = read([PROMPT, ...body.output, { type: "tool_search_output", ...ids, tools }]);
    expect(mock.rejection({}, next, {})).toBeNull();
    expect(toolsOnOffer(next)).toMatchObject([{ isSearch: true }, { name: "get_stock", namespace: "mcp__s" }]);
    expect(searchCall(next, ["get_quote"])).toBeUndefined();
  });

  it("takes the query in the client's own field", () => {
    const request = read([PROMPT], { ...search, parameters: fields("goal", "depth") });
    expect(searchCall(request, WANTED).input).toEqual({ goal: "get_stock get_quote" });
  });

  it("is not called if the provider runs it", () => {
    const request = read([PROMPT], { type: "tool_search" });
    expect([offersSearch(request), searchCall(request, WANTED)]).toEqual([false, undefined]);
  });
});
