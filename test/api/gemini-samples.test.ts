import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { serve } from "../../src/index.js";
import { analyzeLines } from "../support/api.js";
import { abreast, kindsOf, scratch } from "../support/cli.js";
import { describeSamples, SAMPLES } from "../support/corpus.js";
import { summaryOf } from "../support/logs.js";
import { INSTANT, lookups } from "../support/scenarios.js";

const customTags = ["tag:yaml.org,2002:binary", "!binary"].map((tag) => ({
  tag,
  resolve: (text) => Buffer.from(text, "base64").toString(),
}));
const asJson = (body) => (typeof body === "string" && body.startsWith("{") ? JSON.parse(body) : body);
const bodyOf = (side) => asJson(side.parsed_body ?? side.body?.string ?? side.body);

/** The model requests of a sample, read without the code under test. */
function exchangesIn(path) {
  const file = parse(readFileSync(join(SAMPLES, path), "utf8"), { customTags });
  const all = file.log
    ? file.log.entries.map(({ request, response }) => ({
        url: request.url,
        request: asJson(request.postData.text),
        response: asJson(response.content.text),
        status: response.status,
      }))
    : (file.interactions ?? file.http_interactions).map(({ request, response }) => ({
        url: request.uri,
        request: bodyOf(request),
        response: bodyOf(response),
        status: response.status.code,
      }));
  return all.filter(({ url }) => !url.includes("oauth2"));
}

describeSamples("Gemini's recorded traffic", (expected) => {
  const paths = Object.keys(expected).filter((path) => path.startsWith("gemini/"));

  it.each(paths)("gives the totals of %s with and without URLs, and no false finding", async (path) => {
    const { code, json } = await abreast("analyze", join(SAMPLES, path), "--json");
    const bare = await analyzeLines(exchangesIn(path).map(({ url: _, ...pair }) => pair));
    for (const summary of [json, bare]) {
      expect(summary.totals).toStrictEqual(expected[path]);
      expect([summary.conversationCount, summary.skipped.count]).toEqual([1, 0]);
      expect(summary.results.flatMap(kindsOf)).toEqual([]);
    }
    expect(code).toBe(0);
  });

  it.each(paths)("has the mock answer the requests of %s as the API did", async (path) => {
    const server = await serve(lookups({ mock: INSTANT }));
    onTestFinished(() => server.close());
    const post = async (url, body) => {
      const response = await fetch(url.replace(/^https:\/\/[^/]+/, server.url), {
        method: "POST",
        body: JSON.stringify(body),
      });
      return { status: response.status, body: asJson(await response.text()) };
    };
    let last;
    for (const { url, request, response, status } of exchangesIn(path)) {
      // The server holds that history, so the request must continue the mock's response and not the API's.
      if (request.previous_interaction_id) {
        request.previous_interaction_id = last.body.id;
        request.input[0].content[0].call_id = last.body.steps.at(-1).id;
      }
      last = await post(url, request);
      expect([last.status, last.body.error?.message]).toEqual([status, response.error?.message]);
    }
    expect(last).toBeDefined();
  });

  it("reads the history of a request as a list of messages", async () => {
    const { request } = exchangesIn("gemini/parallel-then-single-calls.yaml").at(-1);
    for (const log of [request, request.contents]) {
      const { totals, results } = await summaryOf(JSON.stringify(log));
      expect([totals.responses, totals.toolCalls, results.flatMap(kindsOf)]).toEqual([4, 3 + 1 + 1 + 1, []]);
    }
  });

  it("drafts a scenario from a log, with JSON Schema and the tools' own answers", async () => {
    const file = scratch().path("drafted.yaml");
    const log = join(SAMPLES, "gemini/parallel-signature-no-ids.yml");
    expect((await abreast("init", file, "--from", log)).code).toBe(0);
    const { tools, model, calls } = parse(readFileSync(file, "utf8"));
    expect([model, calls.map(({ tool }) => tool)]).toEqual(["gemini-2.5-flash", ["weather", "best_language_to_learn"]]);
    expect(tools[0].input_schema).toMatchObject({ type: "object", properties: { latitude: { type: "string" } } });
    expect(calls[1].returns ?? tools[1].returns).toBe("Ruby");
    const { json } = await abreast("run", file, "--trials", 1, "--json");
    expect(json.results.map(({ correct }) => correct)).toEqual([1, 1, 1, 1]);
  });
});
