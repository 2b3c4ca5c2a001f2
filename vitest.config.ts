import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/build.ts",
    isolate: false,
    // Many tests wait for other processes, so the core that Vitest keeps free by default would be idle.
    maxWorkers: "100%",
    chaiConfig: { truncateThreshold: 400 },
    // Only a guard against hangs: no test asserts how long anything takes.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000 } },
  },
});
