import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { join } from "node:path";
import { setupServer } from "msw/node";
import { describe, expect, it, onTestFinished } from "vitest";
import { BEDROCK, BEDROCK_MANTLE, CLAUDE_ON_VERTEX } from "../../src/api/providers.js";
import { startServer } from "../../src/gateway/server.js";
import { gate, record, run, serve } from "../../src/index.js";
import { createMock } from "../../src/msw.js";
import { ACCOUNT, converseStream, expectedSignature, withAccount } from "../support/aws.js";
import { abreast, byStrategy, kindsOf, ROOT, scratch } from "../support/cli.js";
import { cloudLoop } from "../support/cloud-loop.mjs";
import { quickOrder } from "../support/scenarios.js";
import { apiError, stub } from "../support/stub.js";

const CLAUDE = "global.anthropic.claude-sonnet-5-6";
const NOVA = "us.amazon.nova-2-lite-v1:0";
const ROUTES = ["converse", "invoke", "mantle", "vertex"];
const agentOf = (words) => `"${process.execPath}" "${join(ROOT, "test/support/cloud-loop.mjs")}" ${words}`;
const script = (text) => `"${process.execPath}" "${scratch().write("agent.mjs", text)}"`;

async function served(scenario = quickOrder()) {
  const findings = [];
  const server = await serve(scenario, { onFinding: (finding) => findings.push(finding) });
  onTestFinished(() => server.close());
  return { ...server, findings };
}

describe("agents against the mock", () => {
  /** Runs the loop in this process, with the variables that `serve` prints. */
  async function loopOn(words) {
    const { env, findings } = await served();
    withAccount({ ...env, AWS_REGION: "eu-west-1", CLOUD_ML_REGION: "global", ANTHROPIC_VERTEX_PROJECT_ID: "p" });
    const error = await cloudLoop(words.split(" ")).catch((thrown) => thrown);
    return { error, findings, kinds: findings.map(({ kind }) => kind) };
  }

  it.each(ROUTES.flatMap((route) => [route, `${route} stream`]))("a sound loop on %s finishes", async (words) => {
    expect(await loopOn(words)).toMatchObject({ error: undefined, kinds: [] });
  });

  it.each([
    ["converse split", "split-history", /as 3 turns, not one/, /Expected toolResult blocks/],
    ["invoke split", "split-history", /as 3 turns, not one/],
    ["converse stream unsigned", "altered-call", /signature/, /The model returned the following errors/],
    ["invoke stream unsigned", "altered-call", /signature/, /thinking/],
    ["converse no-thinking", "altered-call", /thinking was left out/],
  ])("%s is caught as %s", async (words, kind, evidence, refusal) => {
    const { error, findings } = await loopOn(words);
    expect(findings).toMatchObject([{ kind, message: expect.stringMatching(evidence) }]);
    expect(error?.message).toEqual(refusal && expect.stringMatching(refusal));
  });

  it.each(["converse stream", "invoke"])("the gate passes %s when sound, and not when serial", async (words) => {
    withAccount();
    const scenarios = [quickOrder({ model: CLAUDE, gate: { pass_rate: 0.9, drop_to: 0.01 } })];
    const sound = await gate({ scenarios, agent: agentOf(words) });
    expect([sound.verdict, sound.results.flatMap(kindsOf)]).toEqual(["passed", []]);
    const serial = await gate({ scenarios, agent: agentOf(`${words} serial`) });
    expect([serial.verdict, serial.results.flatMap(kindsOf)]).toEqual(["regressed", ["ran-serially"]]);
  });

  it.each(["invoke stream", "vertex stream"])("msw answers %s on the platform's host", async (words) => {
    withAccount({ AWS_BEARER_TOKEN_BEDROCK: "none", CLOUD_ML_REGION: "global", ANTHROPIC_VERTEX_PROJECT_ID: "p" });
    const [mock, { env }] = [await createMock(quickOrder()), await served()];
    const server = setupServer(...mock.handlers);
    server.listen({ onUnhandledRequest: ({ url }, print) => url.startsWith(env.ABREAST_TOOLS_URL) || print.error() });
    onTestFinished(() => server.close());
    await cloudLoop(words.split(" "), env, {
      baseURL: `https://platform.invalid${words.startsWith("vertex") ? "/v1" : ""}`,
    });
    expect(mock.traces()[0].requests.map(({ calls }) => calls.length)).toEqual([3, 2, 0]);
  });

  it("withholds the user's AWS credentials, and hides them in what the agent prints", async () => {
    const { write, path } = scratch();
    const file = write(
      "credentials",
      "[default]\naws_access_key_id = file-id-1\naws_secret_access_key = file/Secret+1\n",
    );
    const real = {
      ...ACCOUNT,
      AWS_BEARER_TOKEN_BEDROCK: "real-token-1",
      AWS_PROFILE: "default",
      AWS_CONTAINER_CREDENTIALS_FULL_URI: "http://127.0.0.1:1/",
    };
    withAccount({
      ...real,
      AWS_SHARED_CREDENTIALS_FILE: file,
      AWS_EC2_METADATA_DISABLED: undefined,
      AWS_DEFAULT_REGION: "eu-west-1",
      AWS_S3_BUCKET: "b",
    });
    const agent = script(`
      import { readFileSync, writeFileSync } from "node:fs";
      writeFileSync(${JSON.stringify(path("env.json"))}, JSON.stringify(process.env));
      throw new Error(readFileSync(${JSON.stringify(file)}, "utf8").split(" = ").pop().trim() + " and real-token-1");
    `);
    const { stderr } = await abreast("run", "order", "--trials", 1, "--strategy", "agent", "--agent", agent);
    expect(stderr).toContain("Error: [redacted] and [redacted]");
    const given = JSON.parse(readFileSync(path("env.json"), "utf8"));
    expect(Object.entries(real).filter(([name, value]) => given[name] === value)).toEqual([]);
    expect(given).toMatchObject({ AWS_EC2_METADATA_DISABLED: "true", AWS_REGION: "eu-west-1", AWS_S3_BUCKET: "b" });
    for (const name of ["AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"])
      expect(readFileSync(given[name], "utf8")).toBe("");
  });
});

describe("HTTP/2", () => {
  async function request(handle, headers = {}) {
    const server = await startServer(0, handle);
    const session = connect(server.url).on("error", () => {});
    onTestFinished(() => server.close());
    return session
      .request({ ":method": "POST", ":path": "/x", ...headers })
      .on("error", () => {})
      .end("{}");
  }

  it("refuses a foreign host", async () => {
    const [headers] = await once(
      await request(() => expect.unreachable(), { ":authority": "example.invalid" }),
      "response",
    );
    expect(headers[":status"]).toBe(403);
  });

  it("notices a client that hangs up", async () => {
    let hungUp;
    async function* body() {
      yield "first";
      await hungUp;
      yield "never read";
    }
    const stream = await request(({ signal }) => {
      hungUp = once(signal(), "abort");
      return { status: 200, headers: {}, body: body() };
    });
    await once(stream, "data");
    stream.close(8);
    await expect(hungUp).resolves.toHaveLength(1);
  });
});

const ANSWER = [
  { contentBlockDelta: { contentBlockIndex: 0, delta: { text: "Done." } } },
  { messageStop: { stopReason: "end_turn" } },
  { metadata: { usage: { inputTokens: 1000, outputTokens: 100 } } },
];

describe("record", () => {
  /** The mock stands in for the real API, and the app takes its task from it. */
  async function recordApp(words, variables, options = {}) {
    const api = await served();
    const task = Object.entries(api.env).filter(([name]) => name.startsWith("ABREAST_"));
    withAccount({ ...Object.fromEntries(task), ABREAST_MODEL: CLAUDE, AWS_REGION: "eu-west-1", ...variables });
    return record({ agent: agentOf(words), baseUrl: api.url, ...options });
  }

  it.each([
    ["converse", { AWS_BEARER_TOKEN_BEDROCK: "real-token-1" }],
    ["vertex stream", { CLOUD_ML_REGION: "global", ANTHROPIC_VERTEX_PROJECT_ID: "p" }],
  ])("writes a scenario from %s", async (words, variables) => {
    const file = scratch().path("app.yaml");
    const { totals, stopped } = await recordApp(words, variables, { out: [file] });
    expect([totals.responses, totals.toolCalls, stopped]).toEqual([3, 5, undefined]);
    expect(readFileSync(file, "utf8")).toContain("create_invoice");
  });

  it.each([
    ["converse stream", "bedrock", () => converseStream(...ANSWER)],
    ["invoke", "bedrock", () => apiError(400, "Enough.")],
    ["mantle", "bedrock-mantle", () => apiError(400, "Enough.")],
  ])("signs the requests of %s again, for the API's host", async (words, service, reply) => {
    const api = await stub(reply);
    await recordApp(
      words,
      { ...ACCOUNT, ABREAST_MODEL: `${CLAUDE}-v1:0`, AWS_SESSION_TOKEN: "session-1" },
      { baseUrl: api.url },
    );
    const [{ headers }] = api.requests;
    expect([`http://${headers.host}`, headers["x-amz-security-token"]]).toEqual([api.url, "session-1"]);
    expect(headers.authorization).toMatch(
      new RegExp(`/eu-west-1/${service}/.*host;.*=${expectedSignature(api.requests[0])}$`),
    );
  });

  it("signs nothing for an app with other credentials, and says what to do", async () => {
    const api = await stub();
    const agent = `AWS_SECRET_ACCESS_KEY=another ${agentOf("converse")}`;
    const { stopped, spentUsd } = await recordApp("", ACCOUNT, { agent, baseUrl: api.url });
    expect(stopped).toMatch(/other AWS credentials than abreast.*export-credentials.*AWS_BEARER_TOKEN_BEDROCK/);
    expect([api.requests, spentUsd]).toEqual([[], 0]);
  });

  it("finds the platform's host from the request", () => {
    withAccount();
    const authorization =
      "AWS4-HMAC-SHA256 Credential=id/20270102/eu-west-3/bedrock/aws4_request, SignedHeaders=host, Signature=0";
    expect(BEDROCK.defaultUrl({ headers: { authorization } })).toBe("https://bedrock-runtime.eu-west-3.amazonaws.com");
    expect(BEDROCK_MANTLE.defaultUrl({ headers: { authorization } })).toBe(
      "https://bedrock-mantle.eu-west-3.api.aws/anthropic",
    );
    expect(() => BEDROCK.defaultUrl({ headers: { authorization: "Bearer key" } })).toThrow("Set AWS_REGION");
    const hostAt = (place) =>
      new URL(CLAUDE_ON_VERTEX.defaultUrl({ path: `/v1/projects/p/locations/${place}/publishers/anthropic` })).host;
    expect(["us-east5", "eu", "global"].map(hostAt)).toEqual([
      "us-east5-aiplatform.googleapis.com",
      "aiplatform.eu.rep.googleapis.com",
      "aiplatform.googleapis.com",
    ]);
  });

  it("stops an app that never ends at the budget", async () => {
    // Each response costs 1000 × $1 + 100 × $10 per million, so $0.005 pays for two.
    const api = await stub(() => converseStream(...ANSWER));
    const agent = script(`
      const url = process.env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME + "/model/${encodeURIComponent(NOVA)}/converse-stream";
      for (let n = 0; ; n++) {
        const body = JSON.stringify({ messages: [{ role: "user", content: [{ text: "Go " + n }] }] });
        await (await fetch(url, { method: "POST", body })).arrayBuffer();
      }
    `);
    const prices = { [NOVA]: { input: 1, output: 10 } };
    const { stopped, spentUsd } = await record({ agent, baseUrl: api.url, maxCost: 0.005, prices });
    expect([api.requests.length, spentUsd, stopped]).toEqual([2, 0.004, expect.stringContaining("ran out")]);
  });
});

describe("the built-in loop", () => {
  const PATHS = {
    bedrock: [CLAUDE, `/model/${CLAUDE}/converse-stream`],
    "bedrock-invoke": [CLAUDE, `/model/${CLAUDE}/invoke-with-response-stream`],
    "bedrock-mantle": ["anthropic.claude-sonnet-5-6", "/v1/messages"],
    vertex: [
      "claude-sonnet-5-6",
      "/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-5-6:streamRawPredict",
    ],
  };
  const live = (options) => run({ live: true, trials: 1, out: [scratch().path("run.jsonl")], ...options });

  it.each(Object.keys(PATHS))("gives the published times on %s against the mock", async (api) => {
    withAccount();
    const { serial, parallel } = byStrategy(await run({ api, models: [PATHS[api][0]], trials: 1 }));
    expect([serial.wallMs.mean, parallel.wallMs.mean]).toEqual([19_900, 10_800]);
  });

  it("asks Claude on Converse for one call at a time, and has no serial row for a model with no switch", async () => {
    const { url } = await served();
    withAccount({ ...ACCOUNT, AWS_REGION: "eu-west-1", AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url });
    const scenarios = [quickOrder({ cache: "1h" })];
    const { results } = await live({
      scenarios,
      api: "bedrock",
      models: [CLAUDE, NOVA],
      strategies: ["serial", "parallel"],
    });
    expect(results.map(({ model, strategy, rounds }) => [model, strategy, rounds])).toEqual([
      [CLAUDE, "serial", 5],
      [CLAUDE, "parallel", 2],
      [NOVA, "parallel", 2],
    ]);
  });

  it("retries throttling on Converse, signs for the host, and stops at the budget", async () => {
    const throttled = {
      status: 429,
      headers: { "x-amzn-errortype": "ThrottlingException", "retry-after": "0" },
      text: '{"message":"Slow."}',
    };
    const api = await stub((_, number) => (number ? converseStream(...ANSWER) : throttled));
    withAccount({ ...ACCOUNT, AWS_REGION: "eu-west-1", AWS_ENDPOINT_URL_BEDROCK_RUNTIME: api.url });
    const prices = { [NOVA]: { input: 1, output: 10 } };
    const { spentUsd, stopped } = await live({
      models: [NOVA],
      strategies: ["parallel"],
      trials: 9,
      concurrency: 1,
      maxCost: 0.005,
      prices,
    });
    expect([api.requests.length, spentUsd, stopped]).toEqual([3, 0.004, expect.stringContaining("ran out")]);
    expect(api.requests[1].headers.authorization).toContain(`Signature=${expectedSignature(api.requests[1])}`);
  });

  it.each(Object.keys(PATHS))("stops at once on %s when there are no credentials", async (api) => {
    const server = await stub();
    const urls = [
      "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
      "ANTHROPIC_BEDROCK_BASE_URL",
      "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
      "ANTHROPIC_VERTEX_BASE_URL",
    ];
    withAccount({
      ...Object.fromEntries(urls.map((name) => [name, server.url])),
      AWS_REGION: "eu-west-1",
      CLOUD_ML_REGION: "global",
    });
    const { spentUsd, stopped } = await live({ api, models: [PATHS[api][0]] });
    expect([server.requests, spentUsd, stopped]).toEqual([
      [],
      0,
      expect.stringMatching(/there are no credentials\. (Set|Run)/),
    ]);
  });

  it.each(Object.keys(PATHS))("shows a refusal on %s, and sends it once", async (api) => {
    const server = await stub(() => ({
      status: 400,
      headers: { "content-type": "application/json", "x-amzn-errortype": "ValidationException" },
      text: '{"message":"Not so."}',
    }));
    withAccount({ AWS_BEARER_TOKEN_BEDROCK: "real-token-1", AWS_REGION: "eu-west-1" });
    const { AnthropicVertex } = await import("@anthropic-ai/vertex-sdk");
    const authClient = { getRequestHeaders: () => new Headers() };
    const where =
      api === "vertex"
        ? { client: new AnthropicVertex({ baseURL: server.url, region: "global", projectId: "p", authClient }) }
        : { baseUrl: server.url };
    const { stopped } = await live({ api, models: [PATHS[api][0]], strategies: ["parallel"], ...where });
    expect([server.requests.map(({ url }) => url), stopped]).toEqual([
      [PATHS[api][1]],
      expect.stringContaining("400 Not so."),
    ]);
  });

  it("refuses a tool choice that Converse lacks before it runs", async () => {
    const scenarios = [quickOrder({ model: NOVA, tool_choice: { gather: "any", answer: "none" } })];
    await expect(run({ api: "bedrock", scenarios })).rejects.toThrow(/tool_choice.*one of auto, any, tool/s);
  });
});
