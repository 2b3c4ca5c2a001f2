import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { missingHint } from "../../src/analysis/check/server.js";
import { effectGuesser } from "../../src/analysis/log/effects.js";
import { lookupOf } from "../../src/analysis/log/lookup.js";
import { abreast } from "../support/cli.js";
import { CORPUS, describeCorpus } from "../support/corpus.js";
import { analyzeText, dateAt, linesOf, loop, summaryOf } from "../support/logs.js";

const singles = (prompt, ...calls) =>
  linesOf(
    loop(
      prompt,
      calls.map((call) => [call]),
    ),
  );
const runsIn = async (text, ...flags) =>
  (await summaryOf(text, ...flags)).candidates.map(({ tools, readOnly }) => `${tools.join(" ")} (${readOnly})`);

it("estimates what batching three reads would save", async () => {
  const text = singles("Read a, b and c.", ...["a", "b", "c"].map((path) => ["Read", { path }, "text"]));
  const { candidates, couldSave } = await summaryOf(text);
  // The second and third requests go, at 1 s and 200 and 300 tokens; so do two of the three waits of 500 ms.
  const saved = { roundTrips: 2, ms: 3000, inputTokens: 500, costUsd: 0.001 };
  expect(candidates).toEqual([
    { place: expect.stringMatching(/log:1$/), tools: ["Read", "Read", "Read"], readOnly: "known", ...saved },
  ]);
  expect(couldSave.known).toEqual({ candidates: 1, ...saved });
  expect((await analyzeText(text)).stdout).toContain("could save up to 2 round trips, 3.00 s, 500 input tokens");
});

it.each([
  [
    "an id from a result",
    [
      ["get_user", {}, '{"id": 8812}'],
      ["get_orders", { user: 8812 }],
    ],
    [],
  ],
  [
    "a path from a result, made absolute",
    [
      ["Grep", { pattern: "x" }, "src/Cart.ts:3"],
      ["Read", { path: "/app/src/cart.ts" }],
    ],
    [],
  ],
  [
    "a word in a script without spaces",
    [
      ["get_city", {}, "首都は東京です"],
      ["get_weather", { city: "東京" }],
    ],
    [],
  ],
  [
    "a poll",
    [
      ["get_status", { job: 1 }, "busy"],
      ["get_status", { job: 1 }],
    ],
    [],
  ],
  [
    "a retry",
    [
      ["get_a", { q: "x" }, "Error: bad query"],
      ["get_a", { q: "y" }],
    ],
    [],
  ],
  ["a write between reads", [["get_a"], ["update_b"], ["get_c"]], []],
  ["a read that may create", [["get_a"], ["get_or_create_b"]], []],
  ["a search for tools", [["search_tools", { q: "x" }], ["get_a"]], []],
  [
    "a command that writes",
    [
      ["Bash", { command: "ls" }],
      ["Bash", { command: "cat a > b" }],
    ],
    [],
  ],
  [
    "commands that read",
    [
      ["Bash", { command: "ls | head" }],
      ["Bash", { command: "git status" }],
    ],
    ["Bash Bash (likely)"],
  ],
  [
    "a word that the user had said",
    [
      ["get_a", {}, "Oslo is cold"],
      ["get_b", { city: "Oslo" }],
    ],
    ["get_a get_b (likely)"],
  ],
  [
    "part of a longer word",
    [
      ["get_a", {}, "order 1234"],
      ["get_b", { id: 23 }],
    ],
    ["get_a get_b (likely)"],
  ],
  ["tools of unknown effect", [["weather"], ["Read"]], ["weather Read (unknown)"]],
  [
    "files that one search listed",
    [
      ["Glob", { pattern: "*" }, "one two"],
      ["Read", { path: "one" }, "import two"],
      ["Read", { path: "two" }],
    ],
    ["Read Read (known)"],
  ],
])("judges %s", async (_, calls, runs) => {
  expect(await runsIn(singles("Help me in Oslo.", ...calls))).toEqual(runs);
});

it("does not batch a call with the one before its tool was offered", async () => {
  const pairs = loop("Go.", [[["get_a"]], [["get_b"]]]);
  for (const [step, { request }] of pairs.entries())
    Object.assign(request, { tools: (step ? ["get_a", "get_b"] : ["get_a"]).map((name) => ({ name })) });
  expect(await runsIn(linesOf(pairs))).toEqual([]);
});

it.each([
  ["Read a and b, one file at a time.", 0],
  ["Read a, wait for its result, and read b.", 0],
  ["Read a and b. Do not run tools in parallel.", 0],
  ["Read a and b in parallel.", 1],
])("after %j, finds %i candidates", async (prompt, count) => {
  expect(await runsIn(singles(prompt, ["Read", { path: "a" }], ["Read", { path: "b" }]))).toHaveLength(count);
});

it("blames no single tool for a run of different ones", async () => {
  const { advice } = await summaryOf(singles("Go.", ["get_status", {}], ["get_weather", {}]));
  expect(advice[0].lines).toEqual(["Put all read-only calls whose inputs you already know in one response."]);
});

it("takes the user's word on effects", async () => {
  const text = singles("Go.", ["crm_account"], ["crm_notes"]);
  expect(await runsIn(text, "--read", "crm_*")).toEqual(["crm_account crm_notes (known)"]);
  expect(await runsIn(text, "--read", "crm_*", "--write", "crm_notes")).toEqual([]);
});

it("ranks by round trips, with tools of unknown effect last", async () => {
  const calls = "p q r s Edit get_a get_b Edit get_c get_d get_e".split(" ").map((name) => [name]);
  expect(await runsIn(singles("Go.", ...calls))).toEqual([
    "get_c get_d get_e (likely)",
    "get_a get_b (likely)",
    "p q r s (unknown)",
  ]);
});

/** Each agent's calls for a search, a listing, and a read from a line on, with what it says when nothing matches. */
const AGENTS = {
  "Claude Code": {
    search: (pattern) => ["Grep", { pattern }],
    list: (path) => ["LS", { path }],
    read: (file_path, offset) => ["Read", { file_path, offset, limit: offset && 40 }],
    nothing: "No matches found",
  },
  Codex: {
    search: (pattern) => ["exec_command", { cmd: `rg -n "${pattern}"`, yield_time_ms: 1000 }],
    list: (path) => ["exec_command", { cmd: `ls -la ${path}` }],
    read: (path, line = 1) => ["exec_command", { cmd: `sed -n '${line},${line + 40}p' ${path}` }],
    nothing: "Wall time: 0.05 seconds\nProcess exited with code 1\nOutput:\n",
  },
  "old Codex": {
    search: (pattern) => ["shell", { command: ["rg", "-n", pattern] }],
    list: (path) => ["shell", { command: ["ls", path] }],
    read: (path, line = 1) => [
      "shell",
      { command: ["bash", "-lc", `nl -ba ${path} | sed -n '${line},${line + 40}p'`] },
    ],
    nothing: '{"output":"","metadata":{"exit_code":1}}',
  },
  "Gemini CLI": {
    search: (pattern) => ["grep_search", { pattern }],
    list: (dir_path) => ["list_directory", { dir_path }],
    read: (file_path, start_line) => ["read_file", { file_path, start_line, end_line: start_line && start_line + 40 }],
    nothing: 'No matches found for pattern "subtotal" in the workspace directory.',
  },
  opencode: {
    search: (pattern) => ["grep", { pattern }],
    list: (path) => ["list", { path }],
    read: (filePath, offset) => ["read", { filePath, offset, limit: offset && 40 }],
    nothing: "No files found",
  },
  pi: {
    search: (pattern) => ["bash", { command: `grep -rn '${pattern}' .` }],
    list: (path) => ["ls", { path }],
    read: (path, offset) => ["read", { path, offset, limit: offset && 40 }],
    nothing: "(no output)",
  },
  "Copilot CLI": {
    search: (pattern) => ["rg", { pattern }],
    list: (path) => ["bash", { command: `ls ${path}`, description: "Look at the text" }],
    read: (path, line) => ["view", { path, view_range: line && [line, line + 40] }],
    nothing: "No matches found.",
  },
};

it.each(Object.entries(AGENTS))(
  "tells which calls of %s followed from a result",
  async (_, { search, list, read, nothing }) => {
    // Every word has been seen before, so only the kind of call can show that it depends on the result.
    const seen = ["Edit", {}, "src/cart.ts src/tax.ts src/lib subtotal grand amount subtotals"];
    const trips = async (first, result, second, prompt = "Fix it.") =>
      (await summaryOf(singles(prompt, seen, [...first, result], [...second, "text"]))).saving.roundTrips;
    const [hit, named] = ["src/cart.ts:412: subtotal", "Fix src/cart.ts."];
    expect({
      nearHit: await trips(search("subtotal"), hit, read("src/cart.ts", 400), named),
      farFromHit: await trips(search("subtotal"), hit, read("src/cart.ts", 100), named),
      foundFile: await trips(search("subtotal"), hit, read("src/cart.ts")),
      otherFile: await trips(search("subtotal"), hit, read("src/tax.ts")),
      foundFolder: await trips(list("src"), "cart.ts\nlib", list("src/lib")),
      afterNothing: await trips(search("subtotal"), nothing, search("amount")),
      bothAskedFor: await trips(search("subtotal"), nothing, search("amount"), "Find subtotal and amount."),
      narrowed: await trips(search("subtotal"), hit, search("subtotals")),
      otherSearch: await trips(search("subtotal"), hit, search("grand|amount")),
      nameInFile: await trips(read("src/cart.ts"), "return amount;", search("amount")),
      nextPage: await trips(read("src/cart.ts", 100), "text", read("src/cart.ts", 141)),
      twoParts: await trips(read("src/cart.ts", 100), "400 text", read("src/cart.ts", 400)),
      twoFiles: await trips(read("src/cart.ts"), "1 text 41", read("src/tax.ts")),
    }).toEqual({
      ...{ nearHit: 0, foundFile: 0, foundFolder: 0, afterNothing: 0, narrowed: 0, nameInFile: 0, nextPage: 0 },
      ...{ farFromHit: 1, otherFile: 1, bothAskedFor: 1, otherSearch: 1, twoParts: 1, twoFiles: 1 },
    });
  },
);

it("does not batch a command that searches and reads with a second look at the same lines", async () => {
  const commands = ["rg -n total src && sed -n '1,260p' a.go", "nl -ba a.go | sed -n '1,150p'"];
  expect(await runsIn(singles("Go.", ...commands.map((command) => ["shell", { command }, "text"])))).toEqual([]);
});

it("does not call a tool likely to be safe if a word of its name may mean a change", async () => {
  const calls = ["a", "b", "c"].map((path) => ["search_replace", { path }, "ok"]);
  expect(await runsIn(singles("Go.", ...calls))).toEqual(["search_replace search_replace search_replace (unknown)"]);
  expect(["search_replace", "find_replace", "search_notes"].map((name) => missingHint({ name }).length)).toEqual([
    0, 0, 1,
  ]);
});

const guessEffect = effectGuesser();

it.each([
  ["read", "sed -n '1,80p' a; nl -ba b | head"],
  ["read", "cd app && rg -n 'a|b > c' src 2>/dev/null | sort | uniq -c"],
  ["read", "git -C app --no-pager log -3 2>&1 && echo '---' && /bin/cat \"a b\""],
  ["read", ["/bin/zsh", "-lc", "sed -n 5p a"]],
  ["read", ["grep", "a;rm b", "c"]],
  ["read", "test -f a && git branch -vv"],
  ["write", "git branch -D a"],
  ["write", "sed -i 's/a/b/' c"],
  ["write", "sed -n '1,5p' -i c"],
  ["write", "sed -n '1w out' c"],
  ["write", "sort -o a b"],
  ["write", "uniq a b"],
  ["write", "tail -f log"],
  ["write", "find . -delete"],
  ["write", 'cat "$(rm a)"'],
  ["write", "cat <(rm a)"],
  ["write", "cat <<EOF"],
  ["write", "ls; rm a"],
  ["write", "ls\nrm a"],
  ["write", "ls | xargs rm"],
  ["write", "ls 'unclosed; rm a"],
  ["write", "git diff --output=a"],
  ["write", "echo done"],
  ["write", ["bash", "-lc", "cat a >> b"]],
  ["write", ["apply_patch", "cat a"]],
])("takes for a %s the command %j", (effect, command) => {
  expect(guessEffect("shell", { command }).effect).toBe(effect);
});

it.each([
  ["read", "useTools", { command: "content read notes/update.md" }],
  ["write", "useTools", { command: "content write notes/list.md" }],
  ["write", "useTools", { command: "content read a.md, content write b.md" }],
  ["write", "batch", { calls: [{ tool: "get_a" }, { tool: "delete_b" }] }],
  [null, "batch", { calls: [{ tool: "get_a" }, { tool: "frobnicate" }] }],
  ["write", "list_manager", { action: "add" }],
  ["read", "http", { method: "GET", url: "/delete" }],
  ["write", "http", { method: "POST" }],
  ["read", "str_replace_editor", { command: "view", path: "a" }],
  ["write", "str_replace_editor", { command: "create", path: "a" }],
  ["write", "create_rule", { action: "read" }],
  ["read", "run_sql", { query: "SELECT 1" }],
  ["write", "run_sql", { query: "SELECT 1; DROP TABLE a" }],
  ["read", "search_help", { query: "delete account" }],
])("gives the effect %s to the wrapper %s with %j", (effect, name, input) => {
  expect(guessEffect(name, input).effect).toBe(effect);
});

it("judges any input without failing, and never takes a command that ends in a write for a read", () => {
  const command = fc.string({ unit: fc.constantFrom("ls", "cat", " ", "a", "'", '"', "\\", "|", ";", "\n", "#") });
  const input = fc.dictionary(fc.constantFrom("command", "path", "pattern", "offset", "view_range"), fc.jsonValue());
  const property = fc.property(command, fc.oneof(input, fc.jsonValue()), (start, any) => {
    for (const name of ["shell", "read", "run_sql"]) {
      guessEffect(name, any);
      expect(lookupOf(name, any).text).toBeTypeOf("string");
    }
    expect(guessEffect("shell", { command: `${start} ; rm a` }).effect).toBe("write");
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

it("leaves a wrapper's write out of its run of reads", async () => {
  const commands = ["read a.md", "read b.md", "read c.md", "read d.md", "write e.md"];
  const calls = commands.map((command) => ["useTools", { command: `content ${command}` }, "Some text."]);
  const { candidates, saving } = await summaryOf(singles("Sum up a.md, b.md, c.md and d.md.", ...calls));
  expect([candidates.map(({ tools }) => tools.length), saving.roundTrips]).toEqual([[4], 3]);
});

it.each([
  ["TodoWrite Edit", ["TodoWrite Edit (known)"]],
  ["update_plan apply_patch", ["update_plan apply_patch (likely)"]],
  ["write_todos replace", ["write_todos replace (likely)"]],
  ["todowrite edit", ["todowrite edit (likely)"]],
  ["report_intent edit", ["report_intent edit (likely)"]],
  ["Edit TodoWrite", []],
  ["Read TodoWrite Glob", ["TodoWrite Glob (known)"]],
  ["TodoWrite Read Glob", ["Read Glob (known)", "TodoWrite Read (known)"]],
  ["TaskCreate TaskCreate TaskUpdate", ["TaskCreate TaskCreate (known)"]],
  ["Task Agent", []],
  ["read_bash read_agent", []],
])("judges the lone calls %s", async (names, runs) => {
  expect(await runsIn(singles("Go.", ...names.split(" ").map((name) => [name])))).toEqual(runs);
});

it("saves the shorter request, and no wait, by joining a to-do update to a long response", async () => {
  const pairs = loop("Go.", [[["TodoWrite"]], [["Write"], ["Write"]]]);
  pairs[1].duration_ms = 60_000;
  pairs[2].timestamp = dateAt(62_000);
  expect((await summaryOf(linesOf(pairs))).saving).toMatchObject({ roundTrips: 1, ms: 1000 });
});

describeCorpus("candidates in recorded traffic", () => {
  it.each([
    ["claude-code/v1.0-inline-sidechains.jsonl", ":27", ["Bash", "Bash"]],
    ["claude-code/v1.0-inline-sidechains.jsonl", ":34", ["Bash", "Read"]],
    ["exchanges/openai-chat/mistral-parallel-disabled.har", " entry 1", ["weather", "best_language_to_learn"]],
    ["exchanges/openai-responses/parallel-disabled.har", " entry 1", ["weather", "best_language_to_learn"]],
  ])("include that of %s%s", async (file, place, tools) => {
    const { candidates } = (await abreast("analyze", join(CORPUS, file), "--json")).json;
    expect(candidates.find((each) => each.place.endsWith(file + place))?.tools).toEqual(tools);
  });
});
