import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { abreast, kindsOf, ROOT, scratch } from "./support/cli.js";

const bin = (name) => join(ROOT, "node_modules/.bin", name);
const example = (name) => `"${name.endsWith(".py") ? "python3" : bin("jiti")}" "${join(ROOT, "examples")}"/${name}`;

/** Two reads and two writes in one response, and a gate that runs one trial. */
function scenario(failing) {
  const tools = [
    { name: "get_stock", latency: 20, returns: { units: 40 } },
    { name: "get_quote", latency: 10, returns: { total_usd: 1386 } },
    { name: "create_invoice", effect: "write", latency: 20, returns: { invoice: "created" } },
    { name: "send_confirmation", effect: "write", latency: 10, returns: { email: "sent" } },
  ];
  return {
    prompt: "Process the order.",
    system: "You process orders.",
    tools: tools.map((tool) => (failing.includes(tool.name) ? { ...tool, fails: "once" } : tool)),
    mock: { first_token: 0, per_call: 0, answer: 0 },
    gate: { max_trials: 1 },
  };
}

test.each([
  ["faulty-agent.ts", [], ["ran-serially"]],
  ["fixed-agent.ts", ["get_quote", "create_invoice"], []],
  ["tool-runner.ts", [], ["write-race"]],
  ["tool-runner.ts --fixed", ["get_quote", "create_invoice"], []],
  ["agent.py", ["get_quote", "create_invoice"], []],
])("%s, with %j failing once, has the findings %j", async (name, failing, kinds) => {
  const file = scratch().write("order.json", scenario(failing));
  const { json } = await abreast("gate", file, "--agent", example(name), "--json");
  const [row] = json.results;
  expect(row).toMatchObject({ strategy: "agent", trials: 1, failures: [], correct: 1 });
  expect(kindsOf(row)).toEqual(kinds);
});

test("the vitest example passes", async () => {
  const args = ["run", "--root", "examples", "--reporter", "json", "--testTimeout", "120000"];
  const { stdout } = await promisify(execFile)(bin("vitest"), args, { cwd: ROOT });
  expect(JSON.parse(stdout)).toMatchObject({ success: true, numPassedTests: 2 });
});
