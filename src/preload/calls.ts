import { AsyncLocalStorage } from "node:async_hooks";
import { appendFileSync, existsSync } from "node:fs";
import type { AnyJson } from "../base/json.js";
import type { CallToObserve, Observer } from "../schedule/observed.js";
import { type PreloadSettings, SETTINGS_VARIABLE, type Sighting } from "./protocol.js";

/** Knows which tool call is running, holds it, and reports it. */

export const settings: PreloadSettings = JSON.parse(process.env[SETTINGS_VARIABLE] ?? "{}");
const MAX_INPUT_LENGTH = 10_000;
// An app's tests may put fake timers in the place of these.
const [realTimeout, realImmediate, sinceStart] = [setTimeout, setImmediate, performance.now.bind(performance)];
const { timeOrigin } = performance;
const keyPrefix = Math.random().toString(36).slice(2);
let keys = 0;

export const now = (): number => timeOrigin + sinceStart();
export const newKey = (): string => `${keyPrefix} ${keys++}`;

export function report(sighting: Sighting): void {
  try {
    appendFileSync(settings.log, `${JSON.stringify(sighting)}\n`);
  } catch {
    // The app may outlive abreast, or be forbidden to write there. Its calls then count as not seen.
  }
}

export interface Call extends Sighting {
  isHeld: boolean;
}

const context = new AsyncLocalStorage<Call>();

/** A call that has ended may still be the context of something that it set off. */
export function currentCall(): Call | undefined {
  const call = context.getStore();
  return call?.endMs === undefined ? call : undefined;
}

/** Marks the start of a call's work. It gives the call only at its first wait, and only if that is to be held. */
export function firstWait(call = currentCall(), sinceMs = now()): Call | undefined {
  if (!call || call.workMs !== undefined || call.endMs !== undefined || call.isHandedOver) return undefined;
  call.workMs = sinceMs;
  return call.isHeld ? call : undefined;
}

/** What is left of a call's hold. */
export const holdMsOf = (call: Call): number => (call.workMs ?? call.enteredMs ?? 0) + settings.holdMs - now();

export async function hold(call: Call): Promise<void> {
  const [fromMs, ms] = [now(), holdMsOf(call)];
  if (ms <= 0) return;
  await new Promise((wake) => realTimeout(wake, ms));
  call.hold = [fromMs, now()];
}

function end(call: Call, threw: boolean): void {
  const { key, workMs, hold, gaveWay, blockedAt } = call;
  call.endMs = now();
  report({ key, workMs, endMs: call.endMs, hold, gaveWay, threw, blockedAt });
}

/** A call that gave way with no known wait is held at its end. */
async function settle(call: Call, threw: boolean): Promise<void> {
  if (call.isHeld && call.gaveWay && call.workMs === undefined && !call.isHandedOver && !threw) await hold(call);
  end(call, threw);
}

async function* streamed(call: Call, stream: AsyncGenerator): AsyncGenerator {
  const step = (method: "next" | "return" | "throw") => (value: AnyJson) =>
    context.run(call, () => stream[method](value));
  const steps = { next: step("next"), return: step("return"), throw: step("throw") };
  try {
    return yield* { [Symbol.asyncIterator]: () => steps };
  } catch (error) {
    call.threw = true;
    throw error;
  } finally {
    await settle(call, Boolean(call.threw));
  }
}

function runAs(call: Call, run: () => AnyJson): AnyJson {
  call.enteredMs = now();
  call.isHeld = existsSync(settings.holdFlag);
  const { key, name, id, input, enteredMs } = call;
  report({ key, name, id, input, enteredMs });
  realImmediate(() => Object.assign(call, { gaveWay: true }));
  let result: AnyJson;
  try {
    result = context.run(call, run);
  } catch (error) {
    end(call, true);
    throw error;
  }
  if (result?.[Symbol.toStringTag] === "AsyncGenerator") return streamed(call, result);
  if (typeof result?.then !== "function") {
    end(call, false);
    return result;
  }
  // A query builder starts its work only when it is awaited.
  return context.run(call, async () => {
    let threw = true;
    try {
      const value = await result;
      threw = false;
      return value;
    } finally {
      await settle(call, threw);
    }
  });
}

export function handOver(call: Call | undefined): void {
  if (!call || call.workMs !== undefined) return;
  call.isHandedOver = true;
  report({ key: call.key, isHandedOver: true });
}

function accept({ name, id, input }: CallToObserve): Call | undefined {
  const outer = currentCall();
  const text = typeof input === "string" ? input : JSON.stringify(input);
  const call = { key: newKey(), name, id: id ? String(id) : undefined, input: text?.slice(0, MAX_INPUT_LENGTH) };
  // A sub-agent's calls are calls of their own. Any other tool that a tool uses is part of its work.
  if (!outer || outer.asksModel) return { ...call, isHeld: false };
  const isSame = call.id && outer.id ? call.id === outer.id : !outer.name || name === outer.name;
  if (!isSame || outer.workMs !== undefined || outer.isHandedOver) return undefined;
  handOver(outer);
  return { ...call, name: outer.name ?? name, id: outer.id ?? call.id, isHeld: false };
}

export const observer: Observer = (describe) => {
  try {
    const call = accept(describe());
    if (call) return (run) => runAs(call, run);
  } catch {
    // An adapter may name a variable that this version of its framework lacks. The call then runs unseen.
  }
  return (run) => run();
};
