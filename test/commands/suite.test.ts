import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { abreast, scratch } from "../support/cli.js";
import { uniforms } from "../support/scenarios.js";
import { simulateDropping, simulateSuiteGates } from "../support/simulated-suite.js";
import { live, resultsIn, stub, withKeys } from "../support/stub.js";

const TOOLS = [{ name: "get_stock", description: "Stock.", latency: 1000 }];
const stock = (sku) => ({ tool: "get_stock", input: { sku } });
const task = (number) => ({
  name: `t${number}`,
  prompt: `Check A${number} and B${number}`,
  tags: [number % 2 ? "odd" : "even"],
  calls: [stock(`A${number}`), stock(`B${number}`)],
});
const tasks = (count) => Array.from({ length: count }, (_, number) => task(number));
const suiteFile = (count, more = {}) => scratch().write("shop.json", { tools: TOOLS, tasks: tasks(count), ...more });
const textOf = ({ content }) => (typeof content === "string" ? content : content[0].text);

/** `batches` gets the model's name and the task's number. */
const model = (batches) =>
  stub((body) => {
    const number = Number(/\d+/.exec(textOf(body.messages[0]))[0]);
    const left = ["A", "B"]
      .slice(resultsIn(body).length)
      .map((letter) => ({ name: "get_stock", input: { sku: letter + number } }));
    return { calls: batches(body.model, number) ? left : left.slice(0, 1) };
  });
const [GOOD, HALF, BAD] = ["claude-sonnet-5-6", "claude-haiku-5-5", "claude-haiku-4-5"];
const byRate = (name, number) => name === GOOD || (name === HALF && number % 2 === 0);
const models = (...names) => names.flatMap((name) => ["--model", name]);

describe("tasks", () => {
  const cell = (value) => `"${JSON.stringify(value).replaceAll('"', '""')}"`;
  const csv = (separator) =>
    [
      ["Name", "Prompt", "Tags", "Calls"],
      ...tasks(3).map((each) => [each.name, each.prompt, each.tags, cell(each.calls)]),
    ]
      .map((row) => row.join(separator))
      .join("\r\n");
  const jsonl = tasks(3).map((each) => JSON.stringify(each));
  const run = (name, text, ...args) => {
    const { write } = scratch();
    write(name, text);
    return abreast("run", write("s.json", { tools: TOOLS, tasks: name }), "--json", ...args);
  };

  test.each([
    ["t.jsonl", `\uFEFF${jsonl.join("\r\n\r\n")}\n`],
    ["t.json", JSON.stringify(tasks(3), null, 1)],
    ["t.csv", `\uFEFF${csv(",")}\r\n\r\n`],
    ["T.CSV", csv(";")],
  ])("%s gives all its tasks and tags", async (name, text) => {
    const { suite } = (await run(name, text)).json;
    expect(suite.tasks.map((each) => each.task)).toEqual(["t0", "t1", "t2"]);
    expect(suite.tags).toEqual([
      { tag: "even", tasks: 2, scores: [1] },
      { tag: "odd", tasks: 1, scores: [1] },
    ]);
  });

  test.each([
    ["t.jsonl", [jsonl[0], "", "{oops"].join("\n"), /t\.jsonl:3: this line is not JSON/],
    ["t.jsonl", [jsonl[0], jsonl[1].replace("get_stock", "get_stok")].join("\n"), /t\.jsonl:2.*get_stok/],
    ["t.jsonl", '{"prompt": "Hello"}', /t\.jsonl:1.*calls is missing/],
    ["t.csv", `My tasks\n${csv(",")}`, /t\.csv begins with "My tasks"\. Its first line must name the columns/],
    ["t.csv", `${csv(",")}\nt3,Hello,odd,get_stock`, /t\.csv:5: calls is "get_stock", which is not JSON/],
  ])("a bad row of %s is named by its line", async (name, text, message) => {
    expect(await run(name, text)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  });

  test("a larger sample holds the smaller one, and a tag chooses its tasks", async () => {
    const names = async (...args) =>
      (await abreast("run", suiteFile(20), "--json", ...args)).json.suite.tasks.map((each) => each.task);
    expect(await names("--sample", 8)).toEqual(expect.arrayContaining(await names("--sample", 4)));
    expect(await names("--tag", "ODD")).toHaveLength(10);
  });

  test("a file of tasks in place of a scenario says how to make one", async () => {
    expect((await abreast("run", scratch().write("t.csv", csv(",")))).stderr).toContain("abreast init --from");
  });

  test("init keeps every task", async () => {
    const { write, path } = scratch();
    await abreast("init", "--from", write("t.jsonl", jsonl.join("\n")), "--out", path("s.yaml"));
    expect((await abreast("run", path("s.yaml"), "--json")).json.leaderboard[0].tasks).toBe(3);
  });

  test("the mock does every task of the bundled suite", async () => {
    const [line] = (await abreast("run", "batching", "--trials", 1, "--json")).json.leaderboard;
    expect(line.tasks).toBeGreaterThanOrEqual(60);
    expect(line.score.value).toBe(1);
  });
});

describe("the leaderboard", () => {
  test("ranks arms by their share of good trials, at one conversation for each task", async () => {
    const server = await model(byRate);
    const { json } = await live(server, "run", suiteFile(20), ...models(HALF, GOOD), "--json");
    expect(json.leaderboard).toMatchObject([
      { model: GOOD, score: { value: 1 }, versusBest: null, rounds: 1, toolsPerResponse: 2, inputTokens: 2000 },
      { model: HALF, score: { value: 0.5 }, versusBest: { value: -0.5 }, rounds: 1.5, correct: 1, inputTokens: 2500 },
    ]);
    expect(json.suite.winner.model).toBe(GOOD);
    expect(json.suite.tags.map(({ scores }) => scores[1])).toEqual([1, 0]);
    expect(server.requests).toHaveLength(20 * 2 + 10 * 2 + 10 * 3);
    expect(json.suite.badTrials[0]).toEqual({
      task: "t1",
      arm: 1,
      why: "It took 2 rounds where 1 would do.",
      asked: [['get_stock(sku: "A1")'], ['get_stock(sku: "B1")']],
      expected: [['get_stock(sku: "A1")', 'get_stock(sku: "B1")']],
      said: null,
    });
  });

  test("counts the tokens of a model that loops until it is stopped", async () => {
    const server = await stub(() => ({ calls: [{ name: "get_stock", input: { sku: "A0" } }] }));
    const { json } = await live(server, "run", suiteFile(1, { max_requests: 4 }), "--json");
    expect(json.leaderboard[0]).toMatchObject({ score: { value: 0 }, inputTokens: 4000 });
    expect(json.suite.badTrials[0].why).toContain("The model kept repeating its calls.");
  });

  test("equal scores are a tie", async () => {
    const { json } = await live(await model(() => false), "run", suiteFile(2), ...models(HALF, GOOD), "--json");
    expect(json.suite.message).toBe("No winner: every arm scores 0% on 2 tasks.");
  });

  test("one task of difference makes no winner", async () => {
    const server = await model((name, number) => name === GOOD || number > 0);
    expect((await live(server, "run", suiteFile(20), ...models(HALF, GOOD), "--json")).json.suite.winner).toBeNull();
  });

  test("an arm that is clearly behind is dropped, unless the run is full", async () => {
    const last = async (...args) =>
      (
        await live(await model(byRate), "run", suiteFile(40), ...models(BAD, HALF, GOOD), "--json", ...args)
      ).json.leaderboard.find((line) => line.model === BAD);
    const [short, full] = [await last(), await last("--full")];
    expect([short.dropped, short.tasks < 25, full.dropped, full.tasks]).toEqual([true, true, false, 40]);
  });

  test.each([
    [
      { calls: [{ name: "get_stock", input: { sku: "Z" } }] },
      'It called get_stock(sku: "Z"), where get_stock(sku: "A0") was expected.',
    ],
    [
      { calls: [{ name: "get_stock", input: { sku: "A0" } }] },
      'It never called get_stock(sku: "B0"). It said: "Done."',
    ],
    [{}, 'It answered with no call, where get_stock(sku: "A0") was expected. It said: "Done."'],
  ])("says why a trial was bad: %j", async (first, why) => {
    const server = await stub((body) => (body.messages.length === 1 ? first : {}));
    expect((await live(server, "run", suiteFile(1), "--json")).json.suite.badTrials[0].why).toBe(why);
  });

  test("is first in each output", async () => {
    const { path } = scratch();
    const files = ["r.md", "r.csv", "r.xml", "r.html"].map(path);
    await live(
      await model(byRate),
      "run",
      suiteFile(20),
      ...models(HALF, GOOD),
      ...files.flatMap((file) => ["--out", file]),
    );
    const [markdown, csv, xml, page] = files.map((file) => readFileSync(file, "utf8"));
    expect(markdown.split("\n").find((line) => line.startsWith("|"))).toMatch(/arm.*score/);
    expect(csv.split("\n")[2]).toMatch(`${HALF},default,20,0.5,`);
    expect(xml.match(/<testcase /g)).toHaveLength(2);
    expect(page).toMatch(/The leaderboard of shop.*Score against cost.*Scores by task/s);
  });
});

describe("spending", () => {
  test("a resumed run pays only for the model and the tasks that it adds", async () => {
    const server = await model(() => true);
    const { file } = await live(server, "run", suiteFile(4), ...models(GOOD));
    withKeys();
    const args = ["--live", "--base-url", server.url, "--resume", file, "--json"];
    const { json } = await abreast("run", suiteFile(6), ...models(GOOD, HALF), ...args);
    expect(json.leaderboard.map((line) => line.tasks)).toEqual([6, 6]);
    expect(server.requests).toHaveLength(2 * 6 * 2);
  });

  test("shards merge, and a corrected key scores the saved responses again", async () => {
    const server = await model(() => true);
    const mistyped = suiteFile(0, { tasks: [...tasks(3), { ...task(3), calls: [stock("A3"), stock("typo")] }] });
    const files = [];
    for (const shard of ["1/2", "2/2"]) files.push((await live(server, "run", mistyped, "--shard", shard)).file);
    const score = async (...args) =>
      (await abreast("report", ...files, "--json", ...args)).json.leaderboard[0].score.value;
    expect([await score(), await score("--rescore", suiteFile(4))]).toEqual([0.75, 1]);
    expect(server.requests).toHaveLength(8);
  });

  test("max_rounds pays for no closing request", async () => {
    const server = await model(() => true);
    const { json } = await live(server, "run", suiteFile(3, { max_rounds: 1 }), "--json");
    expect([json.leaderboard[0].score.value, server.requests.length]).toEqual([1, 3]);
  });
});

test("a variant's request fields and descriptions are sent, and each model goes to its own server", async () => {
  const [first, second] = [await model(() => true), await model(() => true)];
  const variants = {
    warm: { temperature: 0.5, extra: { top_k: 3 }, tools: { get_stock: "Call it for all parts at once." } },
  };
  await live(first, "run", suiteFile(1, { variants }), ...models(BAD, `claude-sonnet-4-5@${second.url}`));
  const sent = { temperature: 0.5, top_k: 3, tools: [{ description: "Call it for all parts at once." }] };
  expect(first.requests[0].body).toMatchObject({ ...sent, model: BAD });
  expect(second.requests[0].body).toMatchObject({ ...sent, model: "claude-sonnet-4-5" });
});

describe("a suite's gate", () => {
  const someFail = (_, number) => number % 5 > 0;

  test("passes on known failures after one trial, and fails on a drop with the tasks that moved", async () => {
    const file = suiteFile(60);
    const baseline = (await live(await model(someFail), "run", file)).file;
    const same = await model(someFail);
    expect((await live(same, "gate", file, "--baseline", baseline)).code).toBe(0);
    expect(same.requests).toHaveLength(48 * 2 + 12 * 3);
    const worse = await live(
      await model((_, number) => number % 5 > 2),
      "gate",
      file,
      "--baseline",
      baseline,
      "--json",
    );
    expect(worse.code).toBe(1);
    expect(worse.json.gate[0].checks[0].message).toMatch(/from 80% to 40%.*moved most: t1 \(100% to 0%\)/);
    const { changes } = (await abreast("compare", baseline, worse.file, "--json")).json;
    expect(changes.slice(0, 2)).toMatchObject([
      { measure: "score", before: 0.8, after: 0.4, direction: "worse" },
      { measure: "rounds", before: 1.2, after: 1.6, direction: "worse" },
    ]);
  });

  test.each([
    [">= 50%", 0],
    [">= 99%", 1],
  ])("a score of 80%% against the rule %s exits with %i", async (score, code) => {
    expect((await live(await model(someFail), "gate", suiteFile(60, { gate: { score } }))).code).toBe(code);
  });

  test("does not pass if the provider fails on most tasks", async () => {
    const server = await stub(() => ({ status: 400, headers: {}, text: "no" }));
    expect((await live(server, "gate", suiteFile(20, { gate: { score: ">= 1%" } }))).code).toBe(3);
  });

  test("keeps its error rates in simulation, and dropping keeps the winner", async () => {
    const truth = { rate: 0.7, spread: 0.3 };
    expect((await simulateSuiteGates(uniforms(1), 10, truth)).passed).toBe(1);
    expect((await simulateSuiteGates(uniforms(2), 10, { ...truth, drop: 0.25 })).regressed).toBe(1);
    const dropping = await simulateDropping(uniforms(3), 3, [0.9, 0.5, 0.4, 0.3, 0.2, 0.1]);
    expect(dropping.same).toBe(1);
    expect(dropping.requests).toBeLessThan(0.5);
  });
});

test.each([
  [{ $regex: "^ord-\\d+$" }, "ORD-17", "ORD-x"],
  [{ $contains: "refund" }, "A Refund, please", "return"],
  [{ $contains: 2 }, [1, 2], [1, 3]],
  [{ $near: 100 }, 101, 101.5],
  [{ $near: 100, $within: 5 }, 95, 94],
  [{ $loose: "x**2" }, "X^2", "x^3"],
])("%j accepts %j and not %j, and the mock satisfies it", async (pattern, right, wrong) => {
  const file = suiteFile(0, { tasks: [{ prompt: "Go", calls: [{ tool: "get_stock", input: { sku: pattern } }] }] });
  const correct = async (sku) => {
    const server = await stub((body) =>
      body.messages.length === 1 ? { calls: [{ name: "get_stock", input: { sku } }] } : {},
    );
    return (await live(server, "run", file, "--json")).json.leaderboard[0].correct;
  };
  expect([await correct(right), await correct(wrong)]).toEqual([1, 0]);
  expect((await abreast("run", file, "--json")).json.leaderboard[0].correct).toBe(1);
});

test.each([
  ["an extra call", [{ sku: "A0" }, { sku: "B0" }, { sku: "C0" }]],
  ["a call in two spellings", [{ sku: "A0" }, { sku: "B0" }, { sku: "b0" }]],
  ["an invented argument", [{ sku: "A0" }, { sku: "B0", unit: "kg" }]],
])("only exact refuses %s", async (_, inputs) => {
  const calls = inputs.map((input) => ({ name: "get_stock", input }));
  const server = await stub((body) => (body.messages.length === 1 ? { calls } : {}));
  const correct = async (exact) =>
    (await live(server, "run", suiteFile(1, { exact }), "--json")).json.leaderboard[0].correct;
  expect([await correct(false), await correct(true)]).toEqual([1, 0]);
});
