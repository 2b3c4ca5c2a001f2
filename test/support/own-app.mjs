// A hand-written loop with quick tools of its own. WAIT is what they wait for, and MODE how they are run.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, request } from "node:http";
import { connect, createServer as createEchoServer } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { executeCalls, observeTools, scheduleTools } from "../../dist/lib/tools.js";

const { WAIT = "timer", MODE = "", API_URL, ANTHROPIC_BASE_URL } = process.env;
const has = (word) => MODE.split(" ").includes(word);

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}
const web = await portOf(createServer((_, response) => response.end()));
const echo = await portOf(createEchoServer((socket) => socket.pipe(socket)));
const sockets = [0, 1, 2].map(() => connect(echo, "127.0.0.1"));

const WAITS = {
  none: async () => {},
  timer: () => new Promise((wake) => setTimeout(wake, 2)),
  sleep: () => sleep(2),
  slow: (effect) => sleep(effect === "read" ? 300 : 100),
  fetch: () => fetch(`http://127.0.0.1:${web}`),
  file: () => readFile(import.meta.filename.replace(/\.mjs$/, ".py")),
  child: () => promisify(execFile)("true"),
  async socket() {
    const socket = sockets.pop();
    socket.write("?");
    await once(socket, "data");
    sockets.push(socket);
  },
  unknown: () => new Promise(setImmediate).then(() => new Promise(setImmediate)),
  blocking: async () => execFileSync("true"),
};

const locks = { read: Promise.resolve(), write: Promise.resolve() };
const toolOf = (effect, name) => async () => {
  const work = () => WAITS[WAIT](effect);
  if (has(`${effect}-lock`)) locks[effect] = locks[effect].then(work);
  await (has(`${effect}-lock`) ? locks[effect] : work());
  if (has(`fails-${name}`)) throw new Error("It is down.");
  return "Done.";
};
const EFFECTS = { get_a: "read", get_b: "read", get_c: "read", save_d: "write", save_e: "write" };
const byName = (make) =>
  Object.fromEntries(Object.entries(EFFECTS).map(([name, effect]) => [name, make(effect, name)]));
const plain = byName(toolOf);
const watched = has("unseen") ? plain : observeTools(plain);
const tools = has("scheduled") ? scheduleTools(plain, { writes: ["save_d", "save_e"] }) : watched;

async function answer({ id, name, input }) {
  try {
    if (has("twice")) await tools[name](input);
    return { id, content: await tools[name](input) };
  } catch ({ message }) {
    return { id, content: message, isError: true };
  }
}

async function answerAll(calls) {
  if (has("executed"))
    return executeCalls(
      calls,
      byName((effect, name) => ({ effect, run: plain[name] })),
    );
  if (!has("awaited")) return Promise.all(calls.map(answer));
  const results = [];
  for (const call of calls) results.push(await answer(call));
  return results;
}

async function post(body) {
  const url = `${API_URL ?? ANTHROPIC_BASE_URL}/v1/messages`;
  const options = { method: "POST", headers: { "anthropic-version": "2023-06-01", "x-api-key": "own-key" } };
  if (!has("http")) return (await fetch(url, { ...options, body })).json();
  return json((await once(request(url, options).end(body), "response"))[0]);
}

const definitions = Object.keys(tools).map((name) => ({ name, input_schema: { type: "object" } }));
const messages = [{ role: "user", content: "Go." }];
for (;;) {
  const { content } = await post(
    JSON.stringify({ model: "claude-sonnet-5", max_tokens: 1024, tools: definitions, messages }),
  );
  const calls = content.filter(({ type }) => type === "tool_use");
  if (!calls.length) process.exit(0);
  const asResult = ({ id, content, isError }) => ({ type: "tool_result", tool_use_id: id, content, is_error: isError });
  messages.push({ role: "assistant", content }, { role: "user", content: (await answerAll(calls)).map(asResult) });
}
