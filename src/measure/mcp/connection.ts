import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { Client, type RequestOptions, SdkHttpError, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import manifest from "../../../package.json" with { type: "json" };
import { MAX_TIMER_MS } from "../../base/clock.js";
import { codeOf, InputError, messageOf } from "../../base/errors.js";
import { formatMs, quote } from "../../base/format.js";
import type { Secrets } from "../../base/secrets.js";
import { errorIn } from "../../base/stderr.js";
import { possibleSecretsOf, secretsOf } from "./credentials.js";
import { type ServerFailureKind, ServerProcess } from "./server-process.js";
import { requestFor, type Target } from "./target.js";
import { distinctTools, type McpTool, textOfResult } from "./tools.js";

const indented = (text: string): string => text.replace(/^/gm, "  ");

/** A server cannot be used any more. Its own `output` may hold anything, so that is for the terminal only. */
export class ServerFailure extends InputError {
  constructor(
    readonly kind: ServerFailureKind,
    readonly summary: string,
    readonly output = "",
  ) {
    super(output ? `${summary} It said:\n${indented(output)}` : summary);
  }

  /** For a command whose report already has the summary. */
  get notice(): string {
    return `The MCP server said:\n${indented(this.output)}`;
  }
}

function causeChain(error: unknown): unknown[] {
  const causes: unknown[] = [];
  for (let each = error; each && !causes.includes(each); each = (each as Error).cause) causes.push(each);
  return causes;
}

export function httpStatusOf(error: unknown): number | undefined {
  return error instanceof SdkHttpError ? error.status : undefined;
}

/** Describes an error after which no request to a URL can work, if it is one. */
export function lostAccess(error: unknown): string | undefined {
  const status = httpStatusOf(error);
  if (status === 401 || status === 403) {
    const how = '--header "Authorization: Bearer TOKEN", or in a scenario under "headers"';
    return `wants a login (HTTP ${status}). abreast cannot sign in, so give it a valid token with ${how}.`;
  }
  const causes = causeChain(error);
  if (!causes.some((each) => each instanceof TypeError && /^(fetch failed|terminated)$/.test(each.message)))
    return undefined;
  const last = causes.at(-1);
  return `cannot be reached (${codeOf(last) ?? (last as Error).message}). Check that it is running at that URL.`;
}

interface Answer {
  isError: boolean;
  text: string;
}

interface ConnectionOptions {
  /** The subject of a sentence about the server. */
  title?: string;
  /** The longest wait for the server to start, or to answer. */
  timeoutMs?: number;
  /** How the user can allow more time. */
  timeoutAdvice?: string;
  signal?: AbortSignal;
  onNotice?(text: string): void;
}

const DEFAULT_TIMEOUT_MS = 30_000;
const GOODBYE_MS = 500;
/** How long a ping may take before it counts as ignored. */
export const PING_MS = 1000;

/** A client of one MCP server, on either transport and in either era of the protocol. Whoever makes one must close it. */
export class Connection {
  tools: McpTool[] = [];
  private readonly failed = new AbortController();
  /** Aborts with a `ServerFailure` when the server can no longer be used. */
  readonly lost = this.failed.signal;
  private readonly secrets: Secrets;
  private client: Client | undefined;
  private process: ServerProcess | undefined;
  private http: StreamableHTTPClientTransport | undefined;
  private readonly interrupt = (): void => void this.fail("stopped", "was stopped, because abreast was interrupted.");
  private hasWarned = false;

  /** The protocol forbids such a line, but the official clients skip it. */
  private readonly warnOfStrayLine = (line: string): void => {
    const { title = "The MCP server", onNotice } = this.options;
    if (this.hasWarned) return;
    this.hasWarned = true;
    const text = quote(this.secrets.redact(line));
    onNotice?.(
      `${title} printed ${text} on stdout, which is not an MCP message. Some clients stop at that, so have it log to stderr. If npm starts it, add --silent.`,
    );
  };

  constructor(
    private readonly target: Target,
    private readonly options: ConnectionOptions,
  ) {
    this.secrets = secretsOf(target, possibleSecretsOf(target));
    setMaxListeners(0, this.lost);
  }

  /** Starts or reaches the server, and lists its tools. */
  async open(): Promise<void> {
    const { target, options } = this;
    options.signal?.addEventListener("abort", this.interrupt);
    if (options.signal?.aborted) this.interrupt();
    this.lost.throwIfAborted();
    try {
      if (!("url" in target))
        this.process = new ServerProcess(target, (...cause) => this.fail(...cause), this.warnOfStrayLine);
      // Most servers know the protocol's older versions, and some exit if they are first asked about the newer one.
      await this.connect("legacy").catch((error) => {
        if (this.lost.aborted || lostAccess(error)) throw error;
        return this.connect("auto");
      });
      const { client } = this;
      if (!client?.getServerCapabilities()?.tools) return;
      const { tools } = await this.request("the request for its tools", (each) => client.listTools(undefined, each));
      this.tools = distinctTools(tools, secretsOf(target));
    } catch (error) {
      const status = httpStatusOf(error);
      const advice = this.process ? "Check its command." : "Check the URL, which must serve Streamable HTTP.";
      const what = `did not answer as an MCP server does${status ? ` (HTTP ${status})` : ""}. ${advice}`;
      const noAccess = lostAccess(error);
      throw noAccess ? this.fail("unreachable", noAccess) : this.fail("invalid", what, messageOf(error));
    }
  }

  /** Calls a tool. A refusal is an answer. It throws only if the server is lost, or if `signal` aborts. */
  async call(
    name: string,
    input: unknown,
    { signal, extraMs }: { signal?: AbortSignal; extraMs?: number } = {},
  ): Promise<Answer> {
    const params = { name, arguments: input as Record<string, unknown> };
    // Whether a result fits the tool's output schema does not matter to its time, so the SDK is not shown that schema.
    const toolDefinition = { ...(this.tools.find((tool) => tool.name === name) as McpTool), outputSchema: undefined };
    try {
      const send = (each: RequestOptions) =>
        (this.client as Client).callTool(params, { ...each, signal, toolDefinition });
      const result = await this.request(`a call to ${name}`, send, extraMs);
      const text = textOfResult(result);
      return result.isError ? { isError: true, text: this.secrets.redact(text) } : { isError: false, text };
    } catch (error) {
      const what = lostAccess(error);
      if (what) this.fail("unreachable", what);
      this.lost.throwIfAborted();
      signal?.throwIfAborted();
      const status = httpStatusOf(error);
      return { isError: true, text: this.secrets.redact(`${status ? `HTTP ${status}: ` : ""}${messageOf(error)}`) };
    }
  }

  /** Sends a request that needs no work. Even a refusal shows how long the way there and back takes. */
  async ping(): Promise<void> {
    const client = this.client as Client;
    const send = (each: RequestOptions): Promise<unknown> =>
      client.getProtocolEra() === "modern" ? client.discover(each) : client.ping(each);
    // A ping that is ignored or refused is no failure.
    await this.request("a ping", (each) => send({ ...each, timeout: PING_MS + 1 })).catch(() =>
      this.lost.throwIfAborted(),
    );
  }

  async close(): Promise<void> {
    const wasUsable = !this.lost.aborted;
    this.options.signal?.removeEventListener("abort", this.interrupt);
    this.fail("stopped", "was stopped.");
    if (wasUsable && this.http?.sessionId)
      await Promise.race([this.http.terminateSession().catch(() => {}), delay(GOODBYE_MS, undefined, { ref: false })]);
    await Promise.allSettled([this.client?.close(), this.http?.close(), this.process?.stop()]);
  }

  private async connect(mode: "legacy" | "auto"): Promise<void> {
    const { target } = this;
    await this.client?.close();
    if ("url" in target) {
      const { url, headers } = requestFor(target);
      this.secrets.learn(headers);
      this.http = new StreamableHTTPClientTransport(url, { requestInit: { headers } });
    }
    const identity = { name: "abreast", version: manifest.version };
    const client = new Client(identity, {
      versionNegotiation: { mode },
      listMaxPages: 1000,
    });
    this.client = client;
    const transport = (this.process ?? this.http) as ServerProcess;
    await this.request("the first request", (each) => client.connect(transport, each));
  }

  /** Waits for an answer. A server that gives none in time is lost, because it may still be at work on the request. */
  private request<Result>(
    what: string,
    send: (options: RequestOptions) => Promise<Result>,
    extraMs = 0,
  ): Promise<Result> {
    const { timeoutMs = DEFAULT_TIMEOUT_MS, timeoutAdvice = "" } = this.options;
    const { lost } = this;
    lost.throwIfAborted();
    const waitMs = Math.min(timeoutMs + extraMs, MAX_TIMER_MS);
    const giveUp = (): unknown =>
      this.fail(
        "breakdown",
        `did not answer ${what} within ${formatMs(waitMs)}. ${timeoutAdvice}`.trim(),
        this.process?.stderr,
      );
    return new Promise((resolve, reject) => {
      const timer = setTimeout(giveUp, waitMs);
      const onLost = (): void => {
        clearTimeout(timer);
        reject(lost.reason);
      };
      lost.addEventListener("abort", onLost);
      send({ timeout: MAX_TIMER_MS })
        .then(resolve, reject)
        .finally(() => {
          clearTimeout(timer);
          lost.removeEventListener("abort", onLost);
        });
    });
  }

  /** Only the first failure counts, because the later ones follow from it. */
  private fail(kind: ServerFailureKind, what: string, output = ""): ServerFailure {
    const { title = "The MCP server" } = this.options;
    if (!this.lost.aborted)
      this.failed.abort(new ServerFailure(kind, `${title} ${what}`, errorIn(this.secrets.redact(output))));
    return this.lost.reason;
  }
}

/** Opens a connection for as long as `use` takes. */
export async function withConnection<Result>(
  target: Target,
  options: ConnectionOptions,
  use: (connection: Connection) => Result | Promise<Result>,
): Promise<Result> {
  const connection = new Connection(target, options);
  try {
    await connection.open();
    return await use(connection);
  } finally {
    await connection.close();
  }
}
