import { closest, distance } from "fastest-levenshtein";

/** Formats numbers and lists for people to read. */

/** `scaleMs` sets the unit and the decimals, so that a whole column can use the same ones. */
export function timeAndUnit(ms: number, scaleMs: number): [time: string, unit: string] {
  if (Math.abs(scaleMs) < 999.5) return [ms.toFixed(Math.abs(scaleMs) < 10 && ms % 1 ? 1 : 0), "ms"];
  return [(ms / 1000).toFixed(Math.abs(scaleMs) < 5000 ? 2 : 1), "s"];
}

export const formatMs = (ms: number, scaleMs: number = ms): string => timeAndUnit(ms, scaleMs).join(" ");

export function formatCount(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** `scaleUsd` sets the number of decimals, so that a whole column can use the same number. */
export function formatUsd(usd: number, scaleUsd: number = usd): string {
  const decimals = scaleUsd === 0 || scaleUsd >= 0.1 ? 2 : scaleUsd >= 0.001 ? 4 : 6;
  return `$${usd.toFixed(decimals)}`;
}

export function formatShare(share: number): string {
  const percent = Number((share * 100).toFixed(1));
  // A share just below 1 must not be rounded up to 100%.
  return `${share < 1 && percent === 100 ? 99.9 : percent}%`;
}

export const formatMean = (value: number): string => (Number.isInteger(value) ? formatCount(value) : value.toFixed(1));
export const formatSpeedup = (value: number): string => `${value.toFixed(2)}×`;
export const formatChange = (ratio: number): string => {
  const percent = ((ratio - 1) * 100).toFixed(Math.abs(ratio - 1) < 0.1 ? 1 : 0);
  return Number(percent) === 0 ? "0%" : `${ratio > 1 ? "+" : ""}${percent}%`;
};

export function plural(count: number, noun: string, nouns: string = `${noun}s`): string {
  return `${formatCount(count)} ${count === 1 ? noun : nouns}`;
}

export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

export function listOf(items: readonly string[], maxItems = 6, joiner = "and"): string {
  const shown =
    items.length > maxItems ? [...items.slice(0, maxItems - 1), `${items.length - maxItems + 1} more`] : items;
  return shown.length < 2 ? shown.join("") : `${shown.slice(0, -1).join(", ")} ${joiner} ${shown.at(-1)}`;
}

export const distinctListOf = (items: readonly string[], maxItems?: number): string =>
  listOf([...new Set(items)], maxItems);

/** Such as "2 get_stock calls and send_email". */
export function namesOf(calls: readonly { name: string }[]): string {
  const counts = new Map<string, number>();
  for (const { name } of calls) counts.set(name, (counts.get(name) ?? 0) + 1);
  return listOf([...counts].map(([name, count]) => (count > 1 ? plural(count, `${name} call`) : name)));
}

export function quote(value: unknown): string {
  const isPlain = typeof value === "string" || (typeof value === "object" && value !== null);
  return clip(isPlain ? JSON.stringify(value) : String(value), 80);
}

/** One word of a command for the user to paste. */
export function shellQuoted(word: string): string {
  return /^[\w:/.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** Returns the known name that `given` is probably a typo for. */
export function nearMiss(given: string, known: readonly string[]): string | undefined {
  if (!known.length) return undefined;
  const typed = given.slice(0, 200).toLowerCase();
  const folded = known.map((name) => name.toLowerCase());
  const nearest = closest(typed, folded);
  return distance(typed, nearest) <= Math.max(2, nearest.length / 3) ? known[folded.indexOf(nearest)] : undefined;
}

/** Advice for an unknown name. It suggests the closest known name, or lists them all if none is close. */
export function suggest(given: string, known: readonly string[], label: string): string {
  if (!known.length) return `There are no ${label.toLowerCase()}.`;
  const nearest = nearMiss(given, known);
  return nearest ? `Did you mean "${nearest}"?` : `${label}: ${listOf(known, 20)}.`;
}

export const upperFirst = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
