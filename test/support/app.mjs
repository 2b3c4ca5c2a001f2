// An app that knows nothing of abreast: a JSON guardrail, a title, a sub-agent, two user turns and tools of its own.
// Its ids and paths are new in every run. Words change it: node app.mjs [WORD...]. With port=N, it is a server.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";

const has = (word) => process.argv.includes(word);
const setting = (name) => process.argv.find((word) => word.startsWith(`${name}=`))?.slice(name.length + 1);
const log = (line) => setting("log") && appendFileSync(setting("log"), `${line}\n`);

async function ask(body) {
  const headers = { "anthropic-version": "2026-10-21", "x-api-key": process.env.ANTHROPIC_API_KEY };
  const request = { model: "claude-sonnet-5", max_tokens: 4096, ...body };
  const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, {
    method: "POST",
    headers,
    body: JSON.stringify(request),
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()).content;
}

const textOf = (content) => content.map(({ text = "" }) => text).join("");
const user = (content) => ({ role: "user", content });

async function converse(system, tools, messages) {
  const offered = Object.entries(tools).map(([name, { field, schema = { type: "string" } }]) => ({
    name,
    input_schema: { type: "object", properties: { [field]: schema }, required: [field] },
  }));
  for (;;) {
    const content = await ask({ system, tools: offered, messages });
    messages.push({ role: "assistant", content });
    const calls = content.filter(({ type }) => type === "tool_use");
    if (!calls.length) return textOf(content);
    if (has("crash") && calls[0].name === "issue_refund") throw new Error("The refund service is gone.");
    const results = [];
    for (const { id, name, input } of has("drop-result") ? calls.slice(-1) : calls) {
      const output = await (async () => tools[name].run(input[tools[name].field]))().catch((error) => error);
      log(`${name} ${output instanceof Error ? "failed" : "ok"}`);
      results.push({
        type: "tool_result",
        tool_use_id: id,
        content: String(output),
        is_error: output instanceof Error,
      });
    }
    messages.push(user(results));
  }
}

function only(wanted, result) {
  return (given) => {
    if (given !== wanted || has("broken-tool")) throw new Error("There is no such thing.");
    return result;
  };
}

async function session() {
  const [folder, order] = [`/tmp/${randomUUID()}`, randomUUID()];
  const policies = { search_kb: { field: "q", run: () => "Returns take 30 days." } };
  const tools = {
    [has("renamed") ? "load_note" : "read_note"]: {
      field: has("new-field") ? "file" : "path",
      run: only(`${folder}/note.txt`, `{"order":"${order}","api_key":"k-${order.slice(9)}"}`),
    },
    research_policy: {
      field: "question",
      run: (question) => (has("no-sub-agent") ? "Yes." : converse("You research policy.", policies, [user(question)])),
    },
    issue_refund: { field: "order", schema: { type: "string", format: "uuid" }, run: only(order, "Refunded.") },
    frobnicate: { field: "what", run: () => "Fine." },
  };
  const messages = [];
  const turn = async (text) => {
    const flag = has("new-guardrail") ? "rude" : "abusive";
    const schema = {
      type: "object",
      properties: { [flag]: { type: "boolean" } },
      required: [flag],
      additionalProperties: false,
    };
    const verdict = await ask({
      system: "Classify the message.",
      messages: [user(text)],
      output_config: { format: { type: "json_schema", schema } },
    });
    if (JSON.parse(textOf(verdict))[flag]) return;
    if (!messages.length && !has("no-title")) await ask({ max_tokens: 20, messages: [user(`Title for: ${text}`)] });
    messages.push(user(text));
    await converse(
      `${has("reworded") ? "Be brief. Help our customers" : "You are a support agent"}. It is ${new Date().toISOString()}.`,
      tools,
      messages,
    );
  };
  await turn(`Refund the order in ${folder}/note.txt. My password is ${process.env.APP_PASSWORD}.`);
  if (!has("one-turn")) await turn("Is anything else due?");
  if (has("three-turns")) await turn("Thanks!");
}

if (setting("port")) {
  log("started");
  const server = createServer(async ({ url }, response) => {
    if (url === "/later") response.end();
    if (url !== "/health") await session();
    response.end();
  });
  server.listen(Number(setting("port")), "127.0.0.1");
} else for (let count = Number(setting("sessions") ?? 1); count > 0; count--) await session();
