import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { parse } from "csv-parse/sync";
import { SaxesParser } from "saxes";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { agentCommand } from "../support/agent-cases.js";
import { abreast, scratch } from "../support/cli.js";
import { probeAgent } from "../support/probes.js";

const probeFlags = (names) => names.split(" ").flatMap((name) => ["--probe", name]);
const checkWith = (agent, names, ...more) => abreast("check", "--agent", agent, ...probeFlags(names), ...more);
const statuses = ({ checks }) => checks.map(({ status }) => status);

describe("abreast check", () => {
  it("fails for a portable probe only with --strict", async () => {
    const agent = probeAgent("openai-chat needs-usage");
    const [lenient, strict] = await Promise.all([
      checkWith(agent, "no-usage"),
      checkWith(agent, "no-usage", "--strict"),
    ]);
    expect([lenient.code, strict.code]).toEqual([0, 1]);
    expect(lenient.stdout).toContain("only with --strict");
    expect(strict.stdout).toContain("abreast check --probe no-usage --agent COMMAND --strict");
  });

  it("writes every format, and none holds the command or a key", async () => {
    const key = "sk-test-0123456789abcdefghijklmnop";
    vi.stubEnv("MY_API_KEY", key);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { path } = scratch();
    const names = ["json", "md", "xml", "csv", "html", "trace.json", "jsonl"];
    const out = names.flatMap((name) => ["--out", path(`a.${name}`)]);
    const { code, stdout, stderr } = await checkWith(
      probeAgent("anthropic crashes in-the-command"),
      "one-call unknown-tool no-usage",
      ...out,
    );
    const texts = Object.fromEntries(names.map((name) => [name, readFileSync(path(`a.${name}`), "utf8")]));
    expect(code).toBe(1);
    expect(stderr).toMatch(/^unknown-tool: The agent failed.*There is no tool get_weather/s);
    for (const text of [stdout, stderr, ...Object.values(texts)])
      expect(text).not.toMatch(new RegExp(`in-the-command|${key}`));
    for (const text of [stdout, texts.md, texts.html, texts.xml])
      expect(text.replace(/<\/?code>/g, "")).toMatch(
        /What happened.*status 1.*What it costs.*Fix.*--probe unknown-tool/s,
      );
    expect(texts.md).toMatch(/^## abreast\s+\*\*The check failed on unknown-tool\..*\s+### ✗ unknown-tool/);

    const wanted = [
      { name: "one-call", group: "required", status: "passed" },
      { name: "unknown-tool", group: "required", status: "failed" },
      { name: "no-usage", group: "portable", status: "skipped" },
    ];
    expect(JSON.parse(texts.json).checks).toMatchObject(wanted.map((line) => ({ ...line, findings: [] })));
    expect(parse(texts.csv, { columns: true })).toMatchObject(wanted);
    const tags = [];
    const parser = new SaxesParser();
    parser.on("opentag", ({ name }) => tags.push(name));
    parser.write(texts.xml).close();
    expect(tags.filter((_, at) => tags[at - 1] === "testcase")).toEqual(["system-out", "failure", "skipped"]);
    expect(texts["trace.json"]).toContain("get_weather");
    const saved = await abreast("report", path("a.jsonl"), "--json");
    expect(saved.json.results.map(({ failed }) => failed)).toEqual([0, 1]);
    expect([saved.code, saved.json]).toEqual([1, { ...JSON.parse(texts.json), runFile: undefined }]);
    expect((await abreast("report", path("a.jsonl"))).stdout).toMatch(/✗ unknown-tool.*The check failed/s);
  });

  it("goes on after a probe in which the agent hangs", async () => {
    const { json, code } = await checkWith(
      probeAgent("anthropic hangs"),
      "unknown-tool cut-off",
      "--agent-timeout",
      "4s",
      "--json",
    );
    expect([code, statuses(json)]).toEqual([1, ["failed", "passed"]]);
    expect(json.checks[0].failure).toMatch(/made no request for 4/);
    expect(json.checks[0]).toMatchObject({ stoppedFor: "hang", fix: expect.stringContaining("raise --agent-timeout") });
  });

  it("explains a fault that fails several probes once", async () => {
    const { stdout } = await checkWith(agentCommand("openai-chat", "missing-result"), "results history no-usage");
    expect(stdout.match(/What happened/g)).toHaveLength(1);
    expect(stdout).toContain("Also fails: history and no-usage");
  });

  it.each([
    ["never calls the API", "true", "one-call results", /sent abreast no model request/],
    ["meets none of the probes", probeAgent("anthropic"), "same-index", /agent's API/],
  ])("exits 3 if the agent %s", async (_, agent, names, reason) => {
    const { json, code } = await checkWith(agent, names, "--json");
    expect(code).toBe(3);
    for (const line of json.checks)
      expect(line).toMatchObject({ status: "skipped", reason: expect.stringMatching(reason) });
  });

  it("never passes when it is interrupted", async () => {
    const { json, code } = await checkWith(probeAgent("anthropic"), "one-call", "--json", {
      signal: AbortSignal.abort(),
    });
    expect([code, json.stopped, statuses(json)]).toEqual([3, "The check was interrupted.", ["skipped"]]);
  });

  it.each([
    [[], /Add --agent COMMAND/],
    [["order", "--agent", "true"], /takes no scenario/],
    [["--agent", "true", "--probe", "cutoff"], /Did you mean "cut-off"/],
    [["--agent", "true", "--max-concurrency", "0"], /1 or more/],
    [["--agent", "true", "--ready", "http://127.0.0.1:1"], /needs all of/],
    [["--agent", "true", "--out", "card.txt"], /no known extension/],
    [
      ["--agent", probeAgent("anthropic other-tools")],
      /none of the probes' tools\. It offered get9.*ABREAST_TOOLS_URL.*abreast record/s,
    ],
  ])("exits 2 for %j", async (args, message) => {
    expect(await abreast("check", ...args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  });

  it("checks a server, which reads its variables as it starts", async () => {
    const listener = createServer();
    await new Promise((resolve) => listener.listen(0, "127.0.0.1", resolve));
    const { port } = listener.address();
    await new Promise((resolve) => listener.close(resolve));
    const { write } = scratch();
    const url = `http://127.0.0.1:${port}`;
    const server = write(
      "server.cjs",
      `require("http").createServer((request, response) => request.url === "/go"
        ? require("child_process").exec(${JSON.stringify(probeAgent("openai-chat"))}, () => response.end())
        : response.end()).listen(${port}, "127.0.0.1");`,
    );
    const flags = ["--ready", url, "--trigger", `"${process.execPath}" -e "fetch('${url}/go')"`, "--json"];
    const { json } = await checkWith(`"${process.execPath}" "${server}"`, "one-call results limit cut-off", ...flags);
    expect(statuses(json)).toEqual(Array(4).fill("passed"));
  });
});
