import { InputError } from "../../base/errors.js";
import { canonical } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import type { ServerEntry } from "../../scenario/schema.js";
import type { Connector, ServerTool } from "../../scenario/servers.js";
import type { Connection, ServerFailure } from "./connection.js";
import { shellWords, type Target } from "./target.js";
import { isReadOnly, type McpTool } from "./tools.js";

/** The usual limit of MCP clients. A tool's own `timeout` replaces it. */
const TIMEOUT_MS = 60_000;

interface Options {
  allowWrites?: boolean;
  signal?: AbortSignal;
  onNotice?(text: string): void;
}

function targetIn({ url, headers = {}, command = "", args, env, cwd }: ServerEntry): Target {
  if (url) return { url, headers };
  // A whole command line with no `args` is left to the shell.
  return { command, args: args ?? (shellWords(command)?.[0] === command ? [] : undefined), env, cwd };
}

function serverTool(connection: Connection, { name, description, inputSchema, annotations }: McpTool): ServerTool {
  return {
    name,
    description,
    input_schema: inputSchema,
    effect: isReadOnly({ annotations }) ? "read" : "write",
    async run(input, { signal }) {
      // With a signal, the caller decides when to give up.
      const extraMs = signal ? Number.POSITIVE_INFINITY : 0;
      const { isError, text } = await connection.call(name, input, { signal, extraMs });
      if (isError) throw new Error(text);
      return text;
    },
  };
}

export function toolsOf(connection: Connection): ServerTool[] {
  return connection.tools.map((tool) => serverTool(connection, tool));
}

/** The MCP servers of a command's scenarios. Each starts once, and the SDK is loaded only if there is one. */
export class Servers implements Connector {
  private readonly failed = new AbortController();
  /** Aborts when a server is lost, because no later trial could then be right. */
  readonly lost = this.failed.signal;
  private readonly opened = new Map<string, Promise<Connection>>();
  private readonly connections: Connection[] = [];
  private isClosed = false;

  constructor(private readonly options: Options) {}

  /** Keeps the servers that `use` starts for as long as it takes. */
  static async during<Result>(options: Options, use: (servers: Servers) => Promise<Result>): Promise<Result> {
    const servers = new Servers(options);
    try {
      return await use(servers);
    } finally {
      await servers.close();
    }
  }

  get failure(): ServerFailure | undefined {
    return this.lost.reason;
  }

  get allowsWrites(): boolean | undefined {
    return this.options.allowWrites;
  }

  async connect(name: string, entry: ServerEntry): Promise<ServerTool[]> {
    const target = targetIn(entry);
    const connection = await getOrAdd(this.opened, canonical(target), () => this.open(name, target));
    return toolsOf(connection);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all(this.connections.map((connection) => connection.close()));
  }

  private async open(name: string, target: Target): Promise<Connection> {
    const { Connection } = await import("./connection.js");
    if (this.isClosed) throw new InputError(`The MCP server "${name}" was not started, because the command has ended.`);
    const { signal, onNotice } = this.options;
    const timeoutAdvice = 'If a tool is that slow, give it a "timeout" under "tools".';
    const title = `The MCP server "${name}"`;
    const connection = new Connection(target, { title, timeoutMs: TIMEOUT_MS, timeoutAdvice, signal, onNotice });
    this.connections.push(connection);
    await connection.open();
    connection.lost.addEventListener("abort", () => {
      if (!this.isClosed && !signal?.aborted) this.failed.abort(connection.lost.reason);
    });
    return connection;
  }
}
