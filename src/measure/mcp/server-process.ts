import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { isJSONRPCResponse, type JSONRPCMessage, type Transport } from "@modelcontextprotocol/client";
import { ProcessGroup } from "../../base/child-process.js";
import { codeOf } from "../../base/errors.js";
import { parseJson } from "../../base/json.js";
import { LIMITS, MIB } from "../../base/limits.js";
import type { ProcessTarget } from "./target.js";

const GRACE_MS = 500;

/**
 * `unreachable`: it could not be started, reached or signed in to. `invalid`: it broke the protocol. `breakdown`: it
 * crashed or hung. `stopped`: abreast ended it.
 */
export type ServerFailureKind = "unreachable" | "invalid" | "breakdown" | "stopped";

/** Says why the server cannot be used, with any words of its own that show it. */
type OnFailure = (kind: ServerFailureKind, what: string, output?: string) => void;

/**
 * An MCP server on stdio. The SDK's own transport would leave the server's children running, and would drop a line
 * that is not a message without a word.
 */
export class ServerProcess implements Transport {
  onmessage: Transport["onmessage"];
  onclose: Transport["onclose"];
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly group: ProcessGroup;

  constructor({ command, args, env, cwd }: ProcessTarget, onFailure: OnFailure, onStrayLine: (line: string) => void) {
    const child = spawn(command, args ?? [], { shell: !args, detached: true, cwd, env: { ...process.env, ...env } });
    this.child = child;
    this.group = new ProcessGroup(child);
    child.on("error", (error) =>
      onFailure("unreachable", `could not be started (${codeOf(error)}). Check its command and folder.`),
    );
    child.on("exit", async (status, signal) => {
      // Its last words may still be in the pipe.
      await this.group.closesWithin(GRACE_MS);
      const advice = "Check that its command works, and serves MCP on stdio.";
      onFailure("breakdown", `exited with ${signal ?? `status ${status}`}. ${advice}`, this.stderr);
    });
    // A write to a server that has gone is reported by its exit.
    child.stdin.on("error", () => {});
    this.readMessages(onFailure, onStrayLine);
  }

  get stderr(): string {
    return this.group.stderr;
  }

  /** With `stderr`, this tells the SDK that the transport is stdio. */
  get pid(): number | undefined {
    return this.child.pid;
  }

  async start(): Promise<void> {}

  async send(message: JSONRPCMessage): Promise<void> {
    this.child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** Lets go of the client. The process stays, so that another client can try the other era of the protocol. */
  async close(): Promise<void> {
    const { onclose } = this;
    this.onclose = this.onmessage = undefined;
    onclose?.();
  }

  /** Ends the server and all that it started: first by closing its stdin, as the protocol asks, and then by force. */
  async stop(): Promise<void> {
    this.child.stdin.end();
    await this.group.closesWithin(GRACE_MS / 2);
    this.group.signal("SIGTERM");
    await this.group.closesWithin(GRACE_MS);
    await this.group.kill(GRACE_MS);
  }

  private readMessages(onFailure: OnFailure, onStrayLine: (line: string) => void): void {
    const { stdout } = this.child;
    let lineBytes = 0;
    stdout.on("data", (chunk: Buffer) => {
      lineBytes = chunk.includes(10) ? 0 : lineBytes + chunk.length;
      if (lineBytes <= LIMITS.bodyBytes) return;
      onFailure(
        "invalid",
        `printed a line of over ${LIMITS.bodyBytes / MIB} MiB. Have it send less, with one message on each line.`,
      );
      stdout.destroy();
    });
    createInterface({ input: stdout }).on("line", (line) => {
      const message = parseJson(line);
      // The SDK would drop such an answer, and the server would seem to hang.
      if (message?.jsonrpc === "2.0" && message.id != null && !message.method && !isJSONRPCResponse(message)) {
        const advice =
          'Beside "jsonrpc" and "id", it must have either a "result" object or an "error", and no other key.';
        onFailure("invalid", `gave an answer that is not valid JSON-RPC. ${advice}`, line);
      } else if (message?.jsonrpc === "2.0") this.onmessage?.(message);
      else if (line.trim()) onStrayLine(line);
    });
  }
}
