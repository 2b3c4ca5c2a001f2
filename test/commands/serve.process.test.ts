import { once } from "node:events";
import { request } from "node:http";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { LIMITS } from "../../src/base/limits.js";
import { serve } from "../../src/index.js";
import { abreast, scratch, start } from "../support/cli.js";
import { quickOrder } from "../support/scenarios.js";

const question = {
  model: "m",
  max_tokens: 999,
  tools: [{ name: "get_stock" }],
  messages: [{ role: "user", content: "Go." }],
};

async function send(url, body, headers = {}) {
  const method = body === undefined ? "GET" : "POST";
  const outgoing = request(url, { method, headers: { "anthropic-version": "2026-10-21", ...headers } });
  const [response] = await once(outgoing.end(typeof body === "object" ? JSON.stringify(body) : body), "response");
  return { status: response.statusCode, text: Buffer.concat(await response.toArray()).toString() };
}

async function served(scenario = quickOrder()) {
  const server = await serve(scenario);
  onTestFinished(server.close);
  return server.url;
}

describe("serve", () => {
  it("prints the variables to set and findings as they occur, and stops on Ctrl-C", async () => {
    const { child, result, done } = start(["serve", scratch().write("s.json", quickOrder({ prompt: "It's $HOME" }))]);
    const [, url] = await vi.waitUntil(() => /ANTHROPIC_BASE_URL=(\S+)[\s\S]*Ctrl-C/.exec(result.stdout), 60_000);
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
    expect(result.stdout).toContain("export ABREAST_PROMPT='It'\\''s $HOME'");
    const { content } = JSON.parse((await send(`${url}/v1/messages`, question)).text);
    const messages = [...question.messages, { role: "assistant", content }, { role: "user", content: "Well?" }];
    expect((await send(`${url}/v1/messages`, { ...question, messages })).status).toBe(400);
    await vi.waitUntil(() => result.stdout.includes("Conversation 0: missing-result"), 60_000);
    child.kill("SIGINT");
    expect((await done).code).toBe(0);
  });

  it("prints each finding of a burst of conversations once, even if it is stopped right after them", async () => {
    const { child, result, done } = start(["serve", scratch().write("s.json", quickOrder())]);
    const [, url] = await vi.waitUntil(() => /ANTHROPIC_BASE_URL=(\S+)[\s\S]*Ctrl-C/.exec(result.stdout), 60_000);
    const converse = async (_, number) => {
      const first = { ...question, messages: [{ role: "user", content: `Task ${number}.` }] };
      const { content } = JSON.parse((await send(`${url}/v1/messages`, first)).text);
      const results = content.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "ok" }));
      const last = { role: "user", content: number % 3 ? "Well?" : results };
      await send(`${url}/v1/messages`, {
        ...first,
        messages: [...first.messages, { role: "assistant", content }, last],
      });
    };
    await Promise.all(Array.from({ length: 150 }, converse));
    child.kill("SIGINT");
    const lines = (await done).stdout.match(/Conversation \d+: missing-result/g);
    expect([lines.length, new Set(lines).size]).toEqual([100, 100]);
  });

  it("lists and runs the scenario's tools", async () => {
    const url = await served(
      quickOrder({ tools: { get_stock: { returns: { units: 1 } }, get_quote: { fails: "always", error: "Down." } } }),
    );
    expect(JSON.parse((await send(`${url}/tools`)).text)[0]).toEqual({
      name: "get_stock",
      description: "",
      input_schema: { type: "object", properties: {} },
    });
    expect(await send(`${url}/tools/get_stock`, {})).toEqual({ status: 200, text: '{"units":1}' });
    expect(await send(`${url}/tools/get_quote`, {})).toEqual({ status: 500, text: "Down." });
    expect([(await send(`${url}/tools/nope`, {})).status, (await send(`${url}/tools/get_stock`, "{")).status]).toEqual([
      404, 400,
    ]);
  });

  it.each([
    ["a foreign Host", question, { host: "example.com" }, 403],
    ["a foreign Origin", question, { origin: "http://localhost.example.com" }, 403],
    ["a local Origin", question, { origin: "http://localhost:5173" }, 200],
    ["a body that is not JSON", "{", {}, 400],
    ["a body nested without end", `{"a":${"[".repeat(100_000)}${"]".repeat(100_000)}}`, {}, 400],
    ["a body past the limit", " ".repeat(LIMITS.bodyBytes + 1), {}, 413],
  ])("answers %s", async (_, body, headers, status) => {
    expect((await send(`${await served()}/v1/messages`, body, headers)).status).toBe(status);
  });

  it("forgets the oldest conversations first", async () => {
    const url = `${await served()}/v1/messages`;
    const create = async () =>
      JSON.parse((await send(url, { ...question, tools: [], thread: { type: "create" } })).text).id;
    const ids = [];
    while (ids.length <= LIMITS.historyExchanges) ids.push(await create());
    const status = async (id) =>
      (await send(url, { ...question, thread: { type: "continue", previous_message_id: id } })).status;
    expect([await status(ids[0]), await status(ids[1])]).toEqual([404, 200]);
  });

  it("counts tokens as it would bill them", async () => {
    const url = `${await served()}/v1/messages`;
    const [count, message] = [await send(`${url}/count_tokens?beta=true`, question), await send(url, question)];
    expect(JSON.parse(count.text)).toEqual({ input_tokens: JSON.parse(message.text).usage.input_tokens });
  });

  it("says when its port is in use", async () => {
    const { port } = new URL(await served());
    expect(await abreast("serve", "meridian", "--port", port)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`port ${port}: it is in use`),
    });
  });
});
