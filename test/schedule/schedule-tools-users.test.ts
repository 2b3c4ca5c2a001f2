import { afterAll, beforeAll, it, vi } from "vitest";
import { assertSafe, runUsers, SCENARIO } from "../../conformance/frameworks/users.ts";
import { serve } from "../../src/index.js";

let server;
beforeAll(async () => {
  server = await serve(SCENARIO, { port: 0 });
  for (const [name, value] of Object.entries(server.env)) vi.stubEnv(name, value);
});
afterAll(async () => {
  vi.unstubAllEnvs();
  await server.close();
});

// conformance/frameworks runs the same test on the frameworks that this package does not install.
it.each([
  "functions",
  "functions unnamed",
  "anthropic",
  "anthropic stream",
  "anthropic eager",
  "anthropic unnamed",
  "openai",
  "openai stream",
])("keeps 25 users safe from each other with %s", async (loop) => {
  assertSafe(await runUsers(loop, 1), !loop.endsWith("unnamed"));
});
