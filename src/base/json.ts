import { hash } from "node:crypto";
import { LIMITS } from "./limits.js";
import { getOrAdd } from "./lists.js";

/** JSON from another program. Its shape has not been checked. */
// biome-ignore lint/suspicious/noExplicitAny: wire formats and logs are read field by field, with a guard at each use
export type AnyJson = any;

export function isRecord(value: unknown): value is Record<string, AnyJson> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Returns the objects in an array, or an empty array if the value is not one. */
export function records(value: unknown): Record<string, AnyJson>[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

const snakeNames = new Map<string, string>();

/** Reads a field by its camelCase name or its snake_case one. Python's dumps have `null` for an absent field. */
export function field(holder: AnyJson, name: string): AnyJson {
  const snake = getOrAdd(snakeNames, name, () => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
  return holder?.[name] ?? holder?.[snake] ?? undefined;
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : "";
}

export function asCount(value: unknown): number | null {
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : null;
}

/** Returns `undefined` if the text is not JSON. Valid JSON never parses to that value. */
export function parseJson(text: string): AnyJson {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function textOrJson(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** Returns the same text for equal values, whatever the order of their keys. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isRecord(value)) return JSON.stringify(value) ?? "null";
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys.sort().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`)}}`;
}

export function nestsDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (depth === 0) return true;
  for (const child of Array.isArray(value) ? value : Object.values(value)) {
    if (typeof child === "object" && nestsDeeperThan(child, depth - 1)) return true;
  }
  return false;
}

/** A short hash for telling values apart. It is not suitable for security. */
/** The data in a text that is a JSON object or list, unless that nests deeper than `depth`. */
export function dataIn(text: string, depth: number = LIMITS.nesting): unknown {
  const data = /^\s*[[{]/.test(text) ? parseJson(text) : undefined;
  return data && !nestsDeeperThan(data, depth) ? data : undefined;
}

export function digest(text: string): string {
  return hash("sha1", text, "base64url").slice(0, 16);
}

export function withoutUndefined<Value extends object>(record: Value): Value {
  return Object.fromEntries(Object.entries(record).filter(([, value]) => value !== undefined)) as Value;
}
