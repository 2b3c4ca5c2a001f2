import childProcess from "node:child_process";
import fs from "node:fs";
import net from "node:net";
import { relative } from "node:path";
import timers from "node:timers";
import timerPromises from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { AnyJson } from "../base/json.js";
import { currentCall, firstWait, handOver, hold, holdMsOf, newKey, now, report, settings } from "./calls.js";

/** The waits at which a call's work is seen to begin, and at which it is held. */

type Original = (...args: AnyJson[]) => AnyJson;

/** Puts `wrapper` in the place of a function, and keeps its properties, such as the one that `promisify` reads. */
export function wrap(
  owner: AnyJson,
  name: string,
  wrapper: (run: Original, args: AnyJson[], self: AnyJson) => unknown,
) {
  owner[name] = new Proxy(owner[name], {
    apply: (original, self, args) => wrapper((...given) => Reflect.apply(original, self, given), args, self),
  });
}

/** The gateway holds the tools that it serves. */
const SERVED = /^\/(tools\/|mcp\b)/;

/** `path` is that of a request to the gateway, if the wait is one. */
export function requestWait(path: string | undefined, body: unknown): ReturnType<typeof firstWait> {
  // An MCP server decides when its calls run.
  if (typeof body === "string" && body.includes('"method":"tools/call"')) handOver(currentCall());
  const [call, held] = [currentCall(), firstWait()];
  if (path && SERVED.test(path)) return undefined;
  if (call && path && !call.asksModel) {
    call.asksModel = true;
    report({ key: call.key, asksModel: true });
  }
  return held;
}

export const heldAfter = (call: ReturnType<typeof firstWait>, waiting: Promise<unknown>): Promise<unknown> =>
  call ? waiting.finally(() => hold(call)) : waiting;

function watchTimers(): void {
  // A timer is a wait only if it fires, which a deadline does not. One that the process would not wait for is a chore.
  const timeout = (run: Original, [callback, ms, ...rest]: AnyJson[]): unknown => {
    const [call, sinceMs] = [currentCall(), now()];
    if (!call || typeof callback !== "function" || !(ms > 0)) return run(callback, ms, ...rest);
    const fire = (...args: unknown[]): void => {
      const held = timer.hasRef() && firstWait(call, sinceMs);
      if (held) void hold(held).then(() => callback.apply(timer, args));
      else callback.apply(timer, args);
    };
    const timer = run(fire, ms, ...rest);
    return timer;
  };
  for (const owner of [globalThis, timers]) wrap(owner, "setTimeout", timeout);
  wrap(timerPromises, "setTimeout", (run, args) => {
    const [call, sinceMs] = [currentCall(), now()];
    if (!call || !(args[0] > 0) || args[2]?.ref === false) return run(...args);
    return run(...args).then((value: unknown) => heldAfter(firstWait(call, sinceMs), Promise.resolve(value)));
  });
}

/** Node reads a module that is imported late through the same function. */
export const isModule = (path: unknown): path is URL => path instanceof URL && /\.[cm]?[jt]sx?$/.test(path.pathname);

function watchFiles(): void {
  for (const name of "readFile writeFile appendFile open readdir stat rename rm unlink mkdir copyFile".split(" ")) {
    wrap(fs.promises, name, (run, args) => heldAfter(isModule(args[0]) ? undefined : firstWait(), run(...args)));
    wrap(fs, name, (run, args) => {
      const done = args.at(-1);
      const call = typeof done === "function" && firstWait();
      if (!call) return run(...args);
      return run(...args.slice(0, -1), (...results: unknown[]) => hold(call).then(() => done(...results)));
    });
  }
}

function watchSockets(): void {
  const host = `host: ${new URL(settings.gateway).host}\r\n`;
  wrap(net.Socket.prototype, "write", (run, args, socket) => {
    // Output, and a server's answer to its own client, are not waited for.
    if (!currentCall() || socket._isStdio || socket.server) return run(...args);
    const head = typeof args[0] === "string" && args[0].startsWith("POST /") ? args[0].slice(0, 4096) : "";
    const call = requestWait(head.toLowerCase().includes(host) ? head.split(" ")[1] : undefined, args[0]);
    if (call) {
      socket.cork();
      void hold(call).then(() => socket.uncork());
    }
    return run(...args);
  });
  wrap(childProcess.ChildProcess.prototype, "spawn", (run, args, child) => {
    const call = firstWait();
    if (call) wrap(child._handle, "onexit", (exit, results) => hold(call).then(() => exit(...results)));
    return run(...args);
  });
}

/** The nearest line of the app's own code. */
function placeInApp(): string | undefined {
  const frames = [...(new Error().stack ?? "").matchAll(/(?:\(|at )((?:file:|\/|\w:\\)[^()\n]+):(\d+):\d+/g)];
  const [, file, line] = frames.find(([, each]) => each !== __filename && !each?.includes("node_modules")) ?? [];
  return file && `${relative(process.cwd(), file.startsWith("file:") ? fileURLToPath(file) : file)}:${line}`;
}

function watchBlocking(): void {
  const { wait } = Atomics;
  const blocking = (run: Original, args: unknown[]): unknown => {
    const [call, blockedAt] = [currentCall(), placeInApp()];
    if (!blockedAt) return run(...args);
    if (call) call.blockedAt ??= blockedAt;
    else report({ key: newKey(), endMs: now(), blockedAt });
    const held = firstWait();
    const result = run(...args);
    const [fromMs, ms] = [now(), held ? holdMsOf(held) : 0];
    if (held && ms > 0) {
      wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      held.hold = [fromMs, now()];
    }
    return result;
  };
  wrap(Atomics, "wait", blocking);
  for (const name of ["execSync", "execFileSync", "spawnSync"]) wrap(childProcess, name, blocking);
}

export const WAITS = [watchTimers, watchFiles, watchSockets, watchBlocking];
