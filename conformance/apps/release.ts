// A release manager on Mastra: a supervisor with a sub-agent and tools of its own.
import { randomUUID } from "node:crypto";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { z } from "zod";
import { work } from "./tool-log.ts";

const mode = process.env.MODE;
const defaultOptions = mode === "locked" ? { toolCallConcurrency: 1 } : {};

let lastWrite: Promise<unknown> = Promise.resolve();
function inTurn(write: () => Promise<void>): Promise<void> {
  if (mode !== "mended" && mode !== "locked") return write();
  const done = lastWrite.then(write);
  lastWrite = done.catch(() => {});
  return done;
}

const checkout = await mkdtemp(join(tmpdir(), "checkout-"));
const changelog = join(checkout, "CHANGELOG.md");
await writeFile(changelog, "## 2.4.0\n\n- Exports are twice as fast.\n");
const buildId = randomUUID();

const readChangelog = createTool({
  id: "read-changelog",
  description: "Reads the changelog of the checkout",
  inputSchema: z.object({ path: z.string().describe("The absolute path of the file") }),
  outputSchema: z.object({ text: z.string() }),
  execute: async ({ path }) => {
    await work("manager", "readChangelog", "read", 300, path === changelog);
    if (path !== changelog) throw new Error(`${path} is not the changelog of this checkout.`);
    return { text: await readFile(path, "utf8") };
  },
});

const getLatestBuild = createTool({
  id: "get-latest-build",
  description: "Gets the latest build of a branch",
  inputSchema: z.object({ branch: z.string() }),
  outputSchema: z.object({ buildId: z.string(), status: z.enum(["passed", "failed"]) }),
  execute: async () => {
    await work("manager", "getLatestBuild", "read", 550);
    return { buildId, status: "passed" as const };
  },
});

const publishRelease = createTool({
  id: "publish-release",
  description: "Publishes a build as a release",
  inputSchema: z.object({ buildId: z.uuid(), version: z.string(), date: z.iso.date() }),
  outputSchema: z.object({ published: z.string() }),
  execute: async (input) => {
    await inTurn(() => work("manager", "publishRelease", "write", 700, input.buildId === buildId));
    if (input.buildId !== buildId) throw new Error(`There is no build ${input.buildId}.`);
    return { published: input.version };
  },
});

const postAnnouncement = createTool({
  id: "post-announcement",
  description: "Posts a message to a chat channel",
  inputSchema: z.object({ channel: z.string(), text: z.string() }),
  outputSchema: z.object({ posted: z.boolean() }),
  execute: async () => {
    await inTurn(() => work("manager", "postAnnouncement", "write", 250));
    return { posted: true };
  },
});

const searchIssues = createTool({
  id: "search-issues",
  description: "Searches the open issues",
  inputSchema: z.object({ label: z.string() }),
  outputSchema: z.object({ issues: z.array(z.string()) }),
  execute: async () => {
    await work("research", "searchIssues", "read", 450);
    return { issues: [] };
  },
});

const errorRate = createTool({
  id: "error-rate",
  description: "Gets the share of failed requests in an environment",
  inputSchema: z.object({ environment: z.enum(["staging", "production"]) }),
  outputSchema: z.object({ percent: z.number() }),
  execute: async () => {
    await work("research", "errorRate", "read", 400);
    return { percent: 0.02 };
  },
});

const researchAgent = new Agent({
  id: "research-agent",
  name: "Research Agent",
  description: "Finds out whether anything blocks a release, and returns a short summary.",
  instructions: "Look for blocking issues and for errors on staging. Report what you find.",
  model: "anthropic/claude-haiku-5-5",
  tools: { searchIssues, errorRate },
  defaultOptions,
});

const releaseManager = new Agent({
  id: "release-manager",
  name: "Release Manager",
  instructions: `You ship releases. Today is ${new Date().toISOString().slice(0, 10)}.
    Read the changelog, check the build, and delegate to research-agent to find blockers. Then publish and announce.`,
  model: "anthropic/claude-sonnet-5-6",
  agents: { researchAgent },
  tools: { readChangelog, getLatestBuild, publishRelease, postAnnouncement },
  defaultOptions,
});

const mastra = new Mastra({ agents: { releaseManager } });

try {
  const prompt = `Release the main branch if it is ready. The changelog is ${changelog}`;
  const stream = await mastra.getAgent("releaseManager").stream(prompt, { maxSteps: 10 });
  for await (const chunk of stream.textStream) process.stdout.write(chunk);
  process.stdout.write("\n");
  if (stream.error) throw stream.error;
} finally {
  await rm(checkout, { recursive: true });
}
