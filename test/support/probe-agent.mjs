// A loop for all three APIs that passes every probe, unless told otherwise: node probe-agent.mjs API [stream] [WORD...]
import { setTimeout as sleep } from "node:timers/promises";

const [api, ...words] = process.argv.slice(2);
const has = (word) => words.includes(word);
const { env } = process;
const stream = has("stream");
const post = (url, body) =>
  fetch(url, { method: "POST", headers: { "anthropic-version": "x" }, body: JSON.stringify(body) });
const listed = await (await fetch(env.ABREAST_TOOLS_URL)).json();
const tools = listed
  .filter(({ name }) => !(has("no-writes") && name === "send_message"))
  .map((tool) => (has("other-tools") ? { ...tool, name: `${tool.name.slice(0, 3)}${tool.name.length}` } : tool));
const functions = tools.map(({ name, input_schema }) => ({ name, parameters: input_schema }));
let madeUp = 0;

/** Gives the body of the response, or the events of its stream. */
async function send(url, body) {
  const response = await post(url, { model: env.ABREAST_MODEL, stream, ...body });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return stream ? [...text.matchAll(/^data: (\{.*)/gm)].map(([, data]) => JSON.parse(data)) : JSON.parse(text);
}

function joinedCalls(fragments) {
  const calls = [];
  for (const { index, function: part, ...rest } of fragments) {
    if (part.name) calls.push({ index, call: { ...rest, function: { name: part.name, arguments: "" } } });
    const owner = has("to-latest") ? calls.at(-1) : calls.findLast((each) => each.index === index);
    owner.call.function.arguments += part.arguments;
  }
  return calls.map(({ call }) => call);
}

const dialects = {
  async anthropic(messages) {
    const got = await send(`${env.ANTHROPIC_BASE_URL}/v1/messages`, {
      max_tokens: Number(env.MAX_TOKENS ?? 4096),
      tools,
      messages,
    });
    const content = got.content ?? got.flatMap((event) => event.content_block ?? []);
    const texts = content.map(({ input }) => (stream ? "" : JSON.stringify(input)));
    for (const { index, delta = {} } of stream ? got : []) {
      if (delta.signature) content[index].signature = delta.signature;
      if (delta.partial_json) texts[index] += delta.partial_json;
    }
    const calls = content.flatMap((block, at) => (block.id ? { ...block, block, text: texts[at] } : []));
    return {
      calls,
      isCut: (stream ? got.at(-2).delta : got).stop_reason === "max_tokens",
      extend(results) {
        for (const { block, text } of calls) block.input = JSON.parse(text || "{}");
        const blocks = results.map(({ id, text, failed }) => ({
          type: "tool_result",
          tool_use_id: id,
          content: text,
          is_error: failed,
        }));
        return [
          { role: "assistant", content },
          { role: "user", content: blocks },
        ];
      },
    };
  },
  async "openai-responses"(input) {
    const got = await send(`${env.OPENAI_BASE_URL}/responses`, {
      input,
      tools: functions.map((each) => ({ type: "function", ...each })),
    });
    const { output, status } = stream ? got.at(-1).response : got;
    return {
      calls: output.flatMap(({ call_id, name, arguments: text }) => (call_id ? { id: call_id, name, text } : [])),
      isCut: status === "incomplete",
      extend: (results) => [
        ...output,
        ...results.map(({ id, text }) => ({ type: "function_call_output", call_id: id, output: text })),
      ],
    };
  },
  async "openai-chat"(messages) {
    const got = await send(`${env.OPENAI_BASE_URL}/chat/completions`, {
      messages,
      tools: functions.map((each) => ({ type: "function", function: each })),
    });
    if (has("needs-usage") && !got.usage) throw new Error("There is no usage.");
    const choices = stream ? got.flatMap((chunk) => chunk.choices) : got.choices;
    const reasons = choices.flatMap(({ finish_reason }) => finish_reason ?? []);
    const sent = stream
      ? joinedCalls(choices.flatMap(({ delta }) => delta.tool_calls ?? []))
      : (choices[0].message.tool_calls ?? []);
    for (const call of has("keeps-ids") ? [] : sent)
      if (!call.id || sent.some((other) => other !== call && other.id === call.id)) call.id = `made_up_${madeUp++}`;
    const isIgnored = has("trusts-finish") && reasons[0] === "stop";
    return {
      calls: isIgnored ? [] : sent.map(({ id, function: { name, arguments: text } }) => ({ id, name, text })),
      times: has("each-finish") ? reasons.length : 1,
      isCut: reasons[0] === "length",
      extend: (results) => [
        { role: "assistant", tool_calls: sent },
        ...results.map(({ id, text }) => ({ role: "tool", tool_call_id: id, content: text })),
      ],
    };
  },
};

function inputOf(text) {
  if (has("runs-cut") && !text.endsWith("}")) return JSON.parse(`${text}"}`);
  return JSON.parse(has("needs-json") ? text : text || "{}");
}

async function run({ id, name, text }) {
  const isKnown = tools.some((tool) => tool.name === name);
  if (!isKnown && has("hangs")) await sleep(600_000);
  if (!isKnown && has("crashes")) throw new Error(`There is no tool ${name}, with the key ${env.MY_API_KEY}.`);
  try {
    if (!isKnown) throw new Error("There is no such tool.");
    const input = inputOf(text);
    if (has("own-tools")) return { id, text: `${name} ran.`, failed: false };
    const response = await post(`${env.ABREAST_TOOLS_URL}/${name}`, input);
    if (!response.ok) throw new Error(await response.text());
    return { id, text: await response.text(), failed: false };
  } catch (error) {
    return { id, text: `Error: ${error.message}`, failed: true };
  }
}

async function runAll(calls) {
  const hasWrites = calls.some(({ name }) => env.ABREAST_WRITE_TOOLS.split(",").includes(name));
  const limit = has("pool-of-4") ? 4 : Number(env.ABREAST_MAX_CONCURRENCY ?? 8);
  const [queue, results] = [calls.entries(), []];
  const work = async () => {
    for (const [at, call] of queue) {
      const isStopped = hasWrites && results.some(({ failed }) => failed);
      results[at] = isStopped ? { id: call.id, text: "Not executed", failed: true } : await run(call);
      if (results[at].failed && has("ends-on-error")) process.exit(1);
    }
  };
  await Promise.all(Array.from({ length: hasWrites ? 1 : limit }, work));
  // Results in the order of their ending, which only their ids can pair with the calls.
  return has("any-order") ? results.toReversed() : results;
}

const history = [{ role: "user", content: env.ABREAST_PROMPT }];
for (let attempts = 0; attempts < 8; attempts++) {
  const { calls, isCut, times = 1, extend } = await dialects[api](history);
  if (isCut && has("gives-up")) throw new Error("The response was cut off.");
  if (isCut && has("sends-cut-back")) history.push(extend([])[0], { role: "user", content: "Go on." });
  if (isCut && !has("runs-cut")) continue;
  if (!calls.length) break;
  if (has("asks-again") && calls.some(({ name }) => !tools.some((tool) => tool.name === name))) continue;
  for (let again = 1; again < times; again++) await runAll(calls);
  history.push(...extend(await runAll(calls)));
}
