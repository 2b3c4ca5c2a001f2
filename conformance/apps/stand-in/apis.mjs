// The three wire formats. `read` takes a request apart, and `write` gives a response both whole and as events.
import { randomUUID } from "node:crypto";

const newId = (prefix) => prefix + randomUUID().replaceAll("-", "").slice(0, 24);
const textOf = (content) => (typeof content === "string" ? content : (content ?? []).map((p) => p.text ?? "").join(""));
const pieces = (text) => text.match(/.{1,24}/gs) ?? [];
const now = () => Math.floor(Date.now() / 1000);
const isSystem = ({ role }) => role === "system" || role === "developer";
const systemOf = (first, messages) =>
  [first, ...messages.filter(isSystem).map((m) => m.content)].map(textOf).join("\n");

const messages = {
  read: (body) => ({
    system: systemOf(body.system, body.messages),
    tools: (body.tools ?? []).map((tool) => tool.name),
    schema: (body.output_config?.format ?? body.output_format)?.schema,
    history: body.messages.flatMap(({ role, content }) =>
      (typeof content === "string" ? [{ type: "text", text: content }] : content).flatMap((block) => {
        if (block.type === "tool_use") return { call: block.name, id: block.id };
        if (block.type === "tool_result") return { result: textOf(block.content), id: block.tool_use_id };
        return role === "user" && block.type === "text" ? { user: block.text } : [];
      }),
    ),
  }),
  write({ model }, { text, calls }, { input, output }) {
    const content = text
      ? [{ type: "text", text }]
      : calls.map((call) => ({ type: "tool_use", id: newId("toolu_"), ...call, caller: { type: "direct" } }));
    const stop = { stop_reason: text ? "end_turn" : "tool_use", stop_sequence: null };
    const usage = { input_tokens: input, output_tokens: output };
    const whole = { id: newId("msg_"), type: "message", role: "assistant", model, content, ...stop, usage };
    const opening = { ...whole, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
    const blocks = content.flatMap((block, index) => [
      { type: "content_block_start", index, content_block: { ...block, ...(text ? { text: "" } : { input: {} }) } },
      ...pieces(text || JSON.stringify(block.input)).map((piece) => ({
        type: "content_block_delta",
        index,
        delta: text ? { type: "text_delta", text: piece } : { type: "input_json_delta", partial_json: piece },
      })),
      { type: "content_block_stop", index },
    ]);
    const closing = [{ type: "message_delta", delta: stop, usage }, { type: "message_stop" }];
    return { whole, events: [{ type: "message_start", message: opening }, ...blocks, ...closing] };
  },
};

function itemEvents(item, output_index) {
  const at = { item_id: item.id, output_index };
  const around = (empty, events) => [
    { type: "response.output_item.added", output_index, item: { ...item, ...empty, status: "in_progress" } },
    ...events,
    { type: "response.output_item.done", output_index, item },
  ];
  if (item.type === "function_call")
    return around({ arguments: "" }, [
      ...pieces(item.arguments).map((delta) => ({ type: "response.function_call_arguments.delta", ...at, delta })),
      { type: "response.function_call_arguments.done", ...at, name: item.name, arguments: item.arguments },
    ]);
  const [part] = item.content;
  const inPart = { ...at, content_index: 0 };
  return around({ content: [] }, [
    { type: "response.content_part.added", ...inPart, part: { ...part, text: "" } },
    ...pieces(part.text).map((delta) => ({ type: "response.output_text.delta", ...inPart, delta, logprobs: [] })),
    { type: "response.output_text.done", ...inPart, text: part.text, logprobs: [] },
    { type: "response.content_part.done", ...inPart, part },
  ]);
}

const responses = {
  read(body) {
    const items = typeof body.input === "string" ? [{ role: "user", content: body.input }] : body.input;
    return {
      system: systemOf(body.instructions, items),
      tools: (body.tools ?? []).map((tool) => tool.name),
      schema: body.text?.format?.schema,
      history: items.flatMap((item) => {
        if (item.type === "function_call") return { call: item.name, id: item.call_id };
        if (item.type === "function_call_output") return { result: textOf(item.output), id: item.call_id };
        return item.role === "user" ? { user: textOf(item.content) } : [];
      }),
    };
  },
  write({ model, tools = [] }, { text, calls }, { input, output }) {
    const status = "completed";
    const content = [{ type: "output_text", text, annotations: [] }];
    const items = text
      ? [{ type: "message", id: newId("msg_"), role: "assistant", status, content }]
      : calls.map(({ name, input }) => ({
          type: "function_call",
          id: newId("fc_"),
          call_id: newId("call_"),
          name,
          arguments: JSON.stringify(input),
          status,
        }));
    const usage = {
      input_tokens: input,
      input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0 },
      output_tokens: output,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: input + output,
    };
    const settings = { model, tools, tool_choice: "auto", parallel_tool_calls: true };
    const whole = {
      id: newId("resp_"),
      object: "response",
      created_at: now(),
      status,
      ...settings,
      output: items,
      usage,
    };
    const events = [
      { type: "response.created", response: { ...whole, status: "in_progress", output: [], usage: null } },
      ...items.flatMap(itemEvents),
      { type: "response.completed", response: whole },
    ];
    return { whole, events: events.map((event, sequence_number) => ({ ...event, sequence_number })) };
  },
};

const chat = {
  read: (body) => ({
    system: systemOf("", body.messages),
    tools: (body.tools ?? []).map((tool) => tool.function.name),
    schema: body.response_format?.json_schema?.schema,
    history: body.messages.flatMap((message) => {
      if (message.role === "user") return { user: textOf(message.content) };
      if (message.role === "tool") return { result: textOf(message.content), id: message.tool_call_id };
      return (message.tool_calls ?? []).map((call) => ({ call: call.function.name, id: call.id }));
    }),
  }),
  write({ model, stream_options }, { text, calls }, { input, output }) {
    const head = { id: newId("chatcmpl-"), created: now(), model };
    const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
    const finish_reason = text ? "stop" : "tool_calls";
    const tool_calls = calls.map(({ name, input }) => ({
      id: newId("call_"),
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    }));
    const message = { role: "assistant", content: text || null, ...(!text && { tool_calls }) };
    const deltas = [
      { role: "assistant", content: text ? "" : null },
      ...pieces(text).map((content) => ({ content })),
      ...tool_calls.flatMap((call, index) => [
        { tool_calls: [{ index, ...call, function: { ...call.function, arguments: "" } }] },
        ...pieces(call.function.arguments).map((piece) => ({
          tool_calls: [{ index, function: { arguments: piece } }],
        })),
      ]),
    ];
    const chunks = [
      ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
      { choices: [{ index: 0, delta: {}, finish_reason }] },
      ...(stream_options?.include_usage ? [{ choices: [], usage }] : []),
    ];
    return {
      whole: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage },
      events: [...chunks.map((chunk) => ({ ...head, object: "chat.completion.chunk", ...chunk })), "[DONE]"],
    };
  },
};

/** As strict about paths as the real APIs are. */
export const APIS = new Map([
  ["/v1/messages", messages],
  ["/v1/responses", responses],
  ["/v1/chat/completions", chat],
]);
