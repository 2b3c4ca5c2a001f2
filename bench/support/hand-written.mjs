// What someone would write without abreast: node hand-written.mjs TRIALS
// Each trial holds one serial, two batched and one streamed conversation through the SDK, and never waits.
import Anthropic from "@anthropic-ai/sdk";

const trials = Number(process.argv[2]);
const tools = ["status", "weather", "permit"].map((name) => ({ name, input_schema: { type: "object" } }));

function respond(body) {
  const answered = body.messages.flatMap(({ role, content }) =>
    role === "user" && Array.isArray(content) ? content : [],
  ).length;
  const left = tools.slice(answered, body.tool_choice.disable_parallel_tool_use ? answered + 1 : undefined);
  const calls = left.map(({ name }) => ({ type: "tool_use", id: `toolu_${name}`, name, input: {} }));
  const content = calls.length ? calls : [{ type: "text", text: "Done." }];
  const ending = { stop_reason: calls.length ? "tool_use" : "end_turn" };
  const message = { id: "msg", type: "message", role: "assistant", usage: { input_tokens: 500, output_tokens: 50 } };
  if (!body.stream) return Response.json({ ...message, ...ending, content });
  const events = [
    { type: "message_start", message: { ...message, content: [] } },
    ...content.flatMap((content_block, index) => [
      { type: "content_block_start", index, content_block },
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: ending, usage: message.usage },
    { type: "message_stop" },
  ];
  const text = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
  return new Response(text, { headers: { "content-type": "text/event-stream" } });
}

const client = new Anthropic({
  apiKey: "stub",
  baseURL: "http://127.0.0.1:9",
  fetch: async (_, { body }) => respond(JSON.parse(body)),
});

let calls = 0;
async function converse(isSerial, isStreamed) {
  const messages = [{ role: "user", content: "Check the job, the weather and the permit." }];
  for (;;) {
    const body = {
      model: "claude-sonnet-5",
      max_tokens: 1024,
      tools,
      messages,
      tool_choice: { type: "auto", disable_parallel_tool_use: isSerial },
    };
    const { content, stop_reason } = await (isStreamed
      ? client.messages.stream(body).finalMessage()
      : client.messages.create(body));
    if (stop_reason !== "tool_use") return;
    calls += content.length;
    messages.push({ role: "assistant", content });
    messages.push({
      role: "user",
      content: content.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "ok" })),
    });
  }
}

async function trial() {
  for (const [isSerial, isStreamed] of [
    [true, false],
    [false, false],
    [false, false],
    [false, true],
  ])
    await converse(isSerial, isStreamed);
}

for (let done = 0; done < trials; done++) await trial();
console.log(calls);
