import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const STARTING_PROCESSES = "test/**/*.process.test.ts";

const shared = {
  isolate: false,
  // Many tests wait for other processes, so it takes more workers than cores to keep the cores busy.
  maxWorkers: availableParallelism() + 1,
  chaiConfig: { truncateThreshold: 400 },
  // Only a guard against hangs: no test asserts how long anything takes.
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 30_000 } },
};

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    projects: [
      {
        test: {
          ...shared,
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: [STARTING_PROCESSES],
          setupFiles: "test/support/no-processes.ts",
        },
      },
      { test: { ...shared, name: "process", include: [STARTING_PROCESSES] } },
    ],
  },
});
