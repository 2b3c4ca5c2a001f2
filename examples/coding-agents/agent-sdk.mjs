// The Claude Agent SDK, with abreast's tools and none of its own.
import { readFileSync } from "node:fs";
import { query } from "@anthropic-ai/claude-agent-sdk";

const { ABREAST_PROMPT, ABREAST_MODEL, ABREAST_MCP_CONFIG } = process.env;
const options = {
  model: ABREAST_MODEL,
  mcpServers: JSON.parse(readFileSync(ABREAST_MCP_CONFIG, "utf8")).mcpServers,
  strictMcpConfig: true,
  allowedTools: ["mcp__abreast"],
  tools: [],
  settingSources: [],
  persistSession: false,
  env: { ...process.env, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
};
for await (const message of query({ prompt: ABREAST_PROMPT, options }))
  if (message.type === "result") console.log(message.result);
