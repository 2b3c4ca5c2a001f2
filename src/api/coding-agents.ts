/** A program whose users can change its settings and its MCP servers, but not its loop. */
export interface CodingAgent {
  /** Traces store this. */
  id: string;
  name: string;
  /** Matches the User-Agent of its model requests, and the name that it gives an MCP server. */
  callsItself: RegExp;
  /** The names of its built-in tools. Without this, every tool that is not from an MCP server is one. */
  builtIn?: RegExp;
  /** Whether it runs an MCP tool alone unless that has `readOnlyHint: true`. */
  needsHint: boolean;
  /** Completes "Check that": the settings that would keep its reads from overlapping. */
  readsSetting: string;
  /** Completes "Check that": the settings that would make its writes overlap. */
  writesSetting?: string;
  /** The tool in whose scripts it can call MCP tools, and the line that lets a script run to its end and print it all. */
  scripts?: { tool: string; firstLine: string };
}

export const CODING_AGENTS: readonly CodingAgent[] = [
  {
    id: "claude-code",
    name: "Claude Code",
    callsItself: /^claude-(cli|code)\b/,
    needsHint: true,
    readsSetting: "CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY is unset, or at least 8",
  },
  {
    id: "codex",
    name: "Codex",
    callsItself: /^codex[_-]/,
    needsHint: true,
    readsSetting: "no hook makes a call wait for another",
    writesSetting: "the server does not have supports_parallel_tool_calls = true in config.toml",
    scripts: { tool: "exec", firstLine: '// @exec: {"yield_time_ms": 3600000, "max_output_tokens": 1000000}' },
  },
  {
    id: "gemini-cli",
    name: "Gemini CLI",
    callsItself: /^(GeminiCLI\b|gemini-cli-)/,
    needsHint: false,
    readsSetting: "nothing tells the model to set wait_for_previous on reads",
    writesSetting:
      "the model sets wait_for_previous on each write, which is all that orders them and which the mock never does",
  },
  {
    id: "pi",
    name: "pi",
    callsItself: /^pi(\/|$)/,
    builtIn: /^(read|bash|powershell|edit|write|grep|find|ls|codemode)$/,
    needsHint: false,
    readsSetting: 'no extension gives one of the tools executionMode: "sequential"',
    scripts: { tool: "codemode", firstLine: '// @options: {"max_output_tokens": 1000000}' },
  },
];

type NamedTool = { name: string; namespace?: string };

/** Takes a User-Agent header, the name of an MCP client, or an id. */
export function codingAgentNamed(name: unknown): CodingAgent | undefined {
  return typeof name === "string"
    ? CODING_AGENTS.find(({ callsItself, id }) => id === name || callsItself.test(name))
    : undefined;
}

/** Clients show that a tool comes from an MCP server in its name, or in that of its namespace. */
export function isMcpTool({ name, namespace = "" }: NamedTool): boolean {
  return /^mcp(__|[_-].+[_-])/.test(name) || namespace.startsWith("mcp__");
}

export function isBuiltIn({ builtIn }: CodingAgent, tool: NamedTool): boolean {
  return !isMcpTool(tool) && (builtIn?.test(tool.name) ?? true);
}
