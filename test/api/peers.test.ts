import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { requirePeer } from "../../src/api/clients.js";
import { WIRES } from "../../src/api/index.js";
import { makePlan } from "../../src/run/plan.js";

const { peerDependenciesMeta } = JSON.parse(readFileSync("package.json", "utf8"));

it("finds each optional peer that is installed, and has one for each wire that names one", () => {
  for (const name of Object.keys(peerDependenciesMeta)) expect(() => requirePeer(name, "This")).not.toThrow();
  for (const { client } of Object.values(WIRES))
    if (client.peer) expect(peerDependenciesMeta[client.peer]).toEqual({ optional: true });
});

it("names a missing peer with its install command", () => {
  expect(() => requirePeer("absent-sdk", "This")).toThrow(/^This needs .* npm install -D absent-sdk$/);
});

it.each([
  "gemini-3.8-flash",
  "us.amazon.nova-pro-v1:0",
  "global.anthropic.claude-sonnet-5",
  "claude-haiku-4-5@20251001",
])("needs none to run %s against the mock", async (model) => {
  const { header } = await makePlan({ command: "run", models: [model] });
  expect(header.setups[0].api).toBe(model.includes("claude") ? "anthropic" : "openai-chat");
});
