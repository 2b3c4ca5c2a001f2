import { inspect } from "node:util";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { msOf } from "../../src/logs/formats/spans/envelopes.js";
import { analyzeText, linesOf, summaryOf } from "../support/logs.js";
import { agentRun, CONVENTIONS, ENVELOPES, EXPORTS, inConvention, javaScriptSpan } from "../support/spans.js";

const WRITERS = [
  ...Object.keys(CONVENTIONS).flatMap((convention) =>
    Object.entries(ENVELOPES).map(([envelope, write]) => [
      `${convention} in ${envelope}`,
      (spans) => write(inConvention(convention, spans)),
    ]),
  ),
  ...Object.entries(EXPORTS),
];

const fileOf = ENVELOPES.Tempo;
const genAi = (spans) => inConvention("GenAI", spans);
const kindsOf = ({ results }) => results.flatMap(({ findings }) => findings.map(({ kind }) => kind));
const without = (pattern, spans) =>
  spans.map((one) => ({
    ...one,
    attributes: Object.fromEntries(Object.entries(one.attributes).filter(([key]) => !pattern.test(key))),
  }));
const withAttributes = (one, attributes) => ({ ...one, attributes: { ...one.attributes, ...attributes } });

/** The totals of agents that made batches of these sizes. */
function totalsOf(...agents) {
  const sizes = agents.flat();
  const responses = sizes.length + agents.length;
  const toolCalls = sizes.reduce((sum, size) => sum + size, 0);
  const tokens = { inputTokens: 100 * responses, outputTokens: 10 * responses };
  return { responses, toolResponses: sizes.length, toolCalls, ...tokens, errors: 0 };
}

describe.each(WRITERS)("%s", (_, write) => {
  it("reads a serial loop whose clock overlaps by 0.11 ms, a parallel one, and single calls", async () => {
    const serial = await summaryOf(write(agentRun([3], { gapMs: 400, toolMs: 400.11 })));
    expect(serial.totals).toEqual(totalsOf([3]));
    expect([kindsOf(serial), serial.results[0].overlap]).toEqual([["ran-serially"], 0]);
    // gpt-5 costs $1.25 for a million input tokens, a tenth of that from the cache, and $10 for output.
    expect(serial.costUsd).toBeCloseTo((2 * (60 * 1.25 + 40 * 0.125 + 10 * 10)) / 1e6, 9);
    const parallel = await summaryOf(write(agentRun([3, 1, 1])));
    expect([kindsOf(parallel), parallel.results[0].overlap]).toEqual([[], 1]);
    expect(parallel.candidates).toMatchObject([{ roundTrips: 1 }]);
  });
});

it("gives the same totals and conversations for any order of spans, with subagents and other traces", async () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 3 }), { minLength: 1, maxLength: 3 });
  const order = fc.infiniteStream(fc.nat());
  const property = fc.asyncProperty(
    fc.constantFrom(...WRITERS),
    sizes,
    sizes,
    sizes,
    order,
    async ([, write], a, b, c, ranks) => {
      const spans = [
        ...agentRun(a, { toolMs: 9000 }),
        ...agentRun(b, { tag: "b", parent: "a2", atMs: 1001 }),
        ...agentRun(c, { tag: "c", trace: "u", atMs: 300 }),
      ].map((one) => ({ ...one, rank: ranks.next().value }));
      const summary = await summaryOf(write(spans.sort((x, y) => x.rank - y.rank)));
      expect([summary.totals, summary.conversationCount, kindsOf(summary)]).toEqual([totalsOf(a, b, c), 3, []]);
    },
  );
  await fc.assert(property, { seed: 18, numRuns: 60 });
});

it.each(WRITERS.filter(([name]) => /Jaeger|^Lang/.test(name)))("reads numbers as text: %s", async (_, write) => {
  const text = write(agentRun([2])).replace(/(?<!\\)": ?(\d+)(?=[,\n}])/g, '":"$1"');
  const { totals, results } = await summaryOf(text);
  expect([totals, results[0].overlap]).toEqual([totalsOf([2]), 1]);
});

it("never crashes, whatever a field of a span holds", async () => {
  const damage = (value, left, junk) => JSON.stringify(value, (key, item) => (key && left-- === 0 ? junk : item));
  const writers = WRITERS.filter(([name]) => /Jaeger|Tempo$|frame|API$|tree/.test(name));
  const property = fc.asyncProperty(
    fc.constantFrom(...writers),
    fc.nat(150),
    fc.jsonValue(),
    async ([, write], at, junk) => {
      const { code, stderr } = await analyzeText(damage(JSON.parse(write(agentRun([1]))), at, junk));
      if (code !== 0)
        expect([code, stderr]).toEqual([2, expect.stringMatching(/no model traffic|no known log format/)]);
    },
  );
  await fc.assert(property, { seed: 18, numRuns: 150 });
});

it.each([
  "2027-01-01T00:00:00.500250Z",
  "2027-01-01 00:00:00.500250",
  "2027-01-01T05:30:00.50025+05:30",
  "1798761600500250000",
  1798761600500250,
  1798761600500.25,
  1798761600.50025,
  { low: Number(BigInt.asIntN(32, 1798761600500250000n)), high: Number(1798761600500250000n >> 32n) },
])("reads the time %j", (time) => {
  expect(msOf(time)).toBeCloseTo(Date.UTC(2027, 0, 1) + 500.25, 2);
});

describe("two instrumentations", () => {
  const run = agentRun([2]);
  const copies = (kind, change) =>
    run.filter((one) => one.kind === kind).map((one) => ({ ...one, id: `${one.id}x`, name: "sdk", ...change(one) }));

  it("count once when nested, with the content of whichever has it", async () => {
    const inner = genAi([
      ...copies("model", ({ id }) => ({ parent: id })),
      ...copies("tool", ({ id }) => ({ parent: id })),
    ]);
    const summary = await summaryOf(fileOf([...inConvention("Vercel", run), ...without(/messages/, inner)]));
    expect([summary.totals, summary.conversationCount, summary.results[0].overlap]).toEqual([totalsOf([2]), 1, 1]);
  });

  it("count once side by side, but a mock's reused response id joins nothing", async () => {
    const beside = genAi(copies("model", () => ({ trace: "u", parent: "" })));
    const spans = [...inConvention("OpenLLMetry", run), ...beside];
    const { totals } = await summaryOf(
      fileOf(spans.map((one) => withAttributes(one, { "gen_ai.response.id": "same" }))),
    );
    expect(totals).toEqual(totalsOf([2]));
  });

  it("are not confused with two models that answer at once with the same call ids", async () => {
    const other = genAi(copies("model", () => ({ trace: "u", parent: "" })));
    const longer = other.map((one) => withAttributes(one, { "gen_ai.usage.output_tokens": 11 }));
    expect((await summaryOf(fileOf([...genAi(run), ...longer]))).totals.responses).toBe(4);
  });

  it("count once when a batch was exported twice", async () => {
    expect((await summaryOf(fileOf(genAi([...run, ...run])))).totals).toEqual(totalsOf([2]));
  });
});

describe("conversations", () => {
  it("follow the previous response, from one trace to the next", async () => {
    const turn = (index, previous) => ({
      ...agentRun([], { trace: `t${index}`, atMs: index * 2000 })[0],
      attributes: {
        "openinference.span.kind": "LLM",
        "input.value": JSON.stringify({ model: "gpt-5", input: "Next.", previous_response_id: previous }),
        "output.value": JSON.stringify({
          id: `resp_${index}`,
          object: "response",
          output: [{ type: "web_search_call" }],
        }),
      },
    });
    const { conversations } = await summaryOf(fileOf([turn(0), turn(1), turn(2, "resp_0"), turn(3, "resp_2")]));
    expect(conversations.map(({ responses, toolCalls }) => [responses, toolCalls]).sort()).toEqual([
      [1, 0],
      [3, 0],
    ]);
  });

  it("follow the previous response that the GenAI conventions name", async () => {
    const turn = (index, more = {}) => ({
      ...agentRun([], { trace: `t${index}`, atMs: index * 2000 })[0],
      attributes: { "gen_ai.operation.name": "chat", "gen_ai.response.id": `resp_${index}`, ...more },
    });
    const spans = [turn(0), turn(1, { "gen_ai.request.previous_response.id": "resp_0" })];
    expect((await summaryOf(fileOf(spans))).conversations.map(({ responses }) => responses)).toEqual([2]);
  });

  it("keep apart two traces whose calls have the same ids", async () => {
    const spans = [...agentRun([2]), ...agentRun([2], { trace: "u", atMs: 10 })];
    const { conversations, results } = await summaryOf(fileOf(genAi(spans)));
    expect([conversations.map(({ responses }) => responses), results[0].overlap]).toEqual([[2, 2], 1]);
  });

  it("give a subagent without a span of its own the times of its tools", async () => {
    const inner = agentRun([2], { tag: "b", atMs: 1001, gapMs: 400 }).slice(0, -1);
    const spans = [...agentRun([1], { toolMs: 9000 }), ...inner.map((one) => ({ ...one, parent: "a2" }))];
    expect(kindsOf(await summaryOf(fileOf(inConvention("OpenInference", spans))))).toEqual(["ran-serially"]);
  });

  it.each(WRITERS.filter(([name]) => /^GenAI|^Lang/.test(name)))(
    "go on after a failed request: %s",
    async (name, write) => {
      const [first, ...rest] = agentRun([1], { atMs: 2000 });
      const failed = { ...first, id: "failed", startMs: 0, endMs: 10, error: true, output: undefined };
      const envelope = ENVELOPES[name.replace("GenAI in ", "")];
      const text = envelope
        ? envelope([...without(/output/, genAi([{ ...failed, output: [] }])), ...genAi([first, ...rest])])
        : write([failed, first, ...rest]);
      const { totals, conversationCount } = await summaryOf(text);
      expect([totals, conversationCount]).toEqual([{ ...totalsOf([1]), errors: 1 }, 1]);
    },
  );
});

describe("times", () => {
  it("do not blame a loop for tools that end before the next can start", async () => {
    expect(kindsOf(await summaryOf(fileOf(genAi(agentRun([3], { gapMs: 2, toolMs: 1.5 })))))).toEqual([]);
  });

  it("show no race between writes that overlap only by rounding", async () => {
    const kinds = async (toolMs) =>
      kindsOf(await summaryOf(fileOf(genAi(agentRun([2], { gapMs: 400, toolMs }))), "--write", "get_item"));
    expect([await kinds(400.9), await kinds(402)]).toEqual([[], ["write-race"]]);
  });

  it("show a serial loop inside a model's span, but not in tools that start as a stream brings their calls", async () => {
    const run = agentRun([3], { gapMs: 400 }).map((one) =>
      one.id === "a1" ? { ...one, endMs: 2200 } : one.kind === "tool" ? { ...one, parent: "a1" } : one,
    );
    const [first, ...rest] = inConvention("Vercel", run);
    expect(kindsOf(await summaryOf(fileOf([first, ...rest])))).toEqual(["ran-serially"]);
    const streamed = withAttributes(first, { "ai.operationId": "ai.streamText.doStream" });
    expect(kindsOf(await summaryOf(fileOf([streamed, ...rest])))).toEqual([]);
  });
});

describe("spans that hide batching", () => {
  const models = (spans) => spans.filter(({ kind }) => kind !== "tool");

  it("give no number of calls without content or tool spans", async () => {
    const { totals, notes, saving } = await summaryOf(fileOf(without(/messages/, genAi(models(agentRun([1, 1]))))));
    expect([totals.responses, totals.toolCalls, saving.share]).toEqual([3, null, null]);
    expect(notes.join()).toContain("Capture message content");
  });

  it("say when tools ran that no response called, as in an agent that writes code", async () => {
    const [first, ...rest] = agentRun([2]);
    const spans = [{ ...first, output: { role: "assistant", text: "get_item(1); get_item(2)" } }, ...rest];
    expect((await summaryOf(fileOf(genAi(spans)))).notes.join()).toContain("answer no tool call");
    expect((await summaryOf(fileOf(genAi(agentRun([2]))))).notes.join()).not.toContain("answer no tool call");
  });

  it.each([
    ["chatcmpl-1", 1],
    ["resp_1", 0],
  ])("trust a finish reason that the content does not bear out, unless it is made up: %s", async (id, count) => {
    const attributes = { "gen_ai.response.id": id, "gen_ai.response.finish_reasons": ["tool_call"] };
    const { totals } = await summaryOf(fileOf([withAttributes(genAi(agentRun([]))[0], attributes)]));
    expect(totals.toolResponses).toBe(count);
  });

  it("give no candidates from calls whose arguments were left out", async () => {
    const spans = genAi(agentRun([1, 1])).map((one, index) =>
      one.kind === "tool"
        ? withAttributes(one, { "gen_ai.tool.name": `get_${index}`, "gen_ai.tool.call.result": "Fine." })
        : one,
    );
    const { totals, candidates, saving } = await summaryOf(fileOf(without(/messages/, spans)));
    expect([totals, candidates, saving.share]).toEqual([totalsOf([1, 1]), [], null]);
  });

  it.each([
    ["in its output", ([first], last) => [{ ...first, output: [...last.input.slice(1), last.output] }]],
    [
      "as tools inside it",
      (run, last) => [
        { ...run[0], output: last.output, endMs: last.endMs },
        ...run.filter(({ kind }) => kind === "tool").map((one) => ({ ...one, parent: "a1" })),
      ],
    ],
  ])("do not take a whole loop %s for one batch", async (_, merge) => {
    const run = agentRun([1, 1]);
    const { totals, batchSizes, notes } = await summaryOf(fileOf(genAi(merge(run, run.at(-2)))));
    expect([totals.toolCalls, batchSizes]).toEqual([null, []]);
    expect(notes.join()).toContain("several responses");
  });

  it.each(WRITERS.filter(([name]) => /Jaeger|^Lang/.test(name)))(
    "name a run with no model spans: %s",
    async (_, write) => {
      const { code, stderr } = await analyzeText(write(agentRun([2]).filter(({ kind }) => kind !== "model")));
      expect([code, stderr]).toEqual([2, expect.stringContaining("no span for each model request")]);
    },
  );
});

describe("a file that cannot be read in full", () => {
  const spans = genAi(agentRun([2]));

  it("names the span where the console's output was cut", async () => {
    const text = ENVELOPES["Python's console"](spans).slice(0, -30);
    const { totals, skipped } = await summaryOf(text);
    expect(totals).toEqual(totalsOf([2]));
    const line = text.split("\n").lastIndexOf("{") + 1;
    expect(skipped.first).toEqual([{ place: expect.stringMatching(`:${line}$`), reason: "not JSON" }]);
  });

  it("says that JavaScript's console exporter does not print JSON", async () => {
    const { stderr } = await analyzeText(
      spans.map((one) => `${inspect(javaScriptSpan(one), { depth: 3 })}\n`).join(""),
    );
    expect(stderr).toContain("ConsoleSpanExporter");
  });

  it.each([
    ["Markdown fence", `\`\`\`json\n${fileOf(spans)}\n\`\`\`\n`],
    ["is not valid JSON.", ENVELOPES["Tempo's second API"](spans).slice(0, -5)],
    ["carriage return", ENVELOPES["JavaScript's console"](spans).replaceAll("\n", "\r")],
  ])("names the cause: %s", async (cause, text) => {
    expect((await analyzeText(text)).stderr).toContain(cause);
  });

  it("names a request that was posted and never patched", async () => {
    const { totals, skipped } = await summaryOf(
      EXPORTS["LangSmith's patches and posts"](agentRun([2])) +
        linesOf([{ id: "z", run_type: "llm", start_time: "2027-01-02T00:00:00" }]),
    );
    expect([totals, skipped.first[0].reason]).toEqual([totalsOf([2]), "a model request that had not ended"]);
  });
});
