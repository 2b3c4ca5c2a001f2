import RandExp from "randexp";
import type { AnyJson } from "../base/json.js";
import { draw } from "../base/random.js";

/** Strings that may fit a schema, with the plainest first. The caller checks them. */

const MAX_LENGTH = 10_000;
const RANDOM_TRIES = 60;

const word = (n: number): string => (n ? `example${n + 1}` : "example");
const date = (n: number): string => new Date(Date.UTC(2027, 0, 1 + n)).toISOString().slice(0, 10);
const time = (n: number): string => new Date(Date.UTC(2027, 0, 1, 12, n)).toISOString().slice(11, 19);
const uuid = (n: number): string => `00000000-0000-4000-8000-${String(n + 1).padStart(12, "0")}`;
const host = (n: number): string => (n ? `host${n}.example.com` : "example.com");
const url = (n: number): string => `https://${host(n)}`;
const ipv4 = (n: number): string => `192.0.2.${(n + 1) % 256}`;
const ipv6 = (n: number): string => `2001:db8::${n + 1}`;
const base64 = (n: number): string => btoa(word(n).padEnd(12, "x"));
const segment = (value: object): string => Buffer.from(JSON.stringify(value)).toString("base64url");

/** Each gives the nth value of a format. Hosts and addresses are those reserved for documentation. */
const FORMATS = new Map<string, (n: number) => string>(
  Object.entries<(n: number) => string>({
    "email idn-email": (n) => `${word(n)}@example.com`,
    "name-email": (n) => `Example <${word(n)}@example.com>`,
    "uri url iri": url,
    "hostname idn-hostname": host,
    "uuid guid uuid4": uuid,
    ...Object.fromEntries([1, 3, 5, 6, 7, 8].map((v) => [`uuid${v}`, (n: number) => uuid(n).replace("-4", `-${v}`)])),
    date,
    "date-time": (n) => `${date(n)}T12:00:00Z`,
    time: (n) => `${time(n)}Z`,
    "duration time-delta": (n) => `P${n + 1}D`,
    "ipv4 ipvanyaddress": ipv4,
    ipv6,
    "cidrv4 ipv4network ipv4interface ipvanynetwork ipvanyinterface": (n) => `${ipv4(n)}/32`,
    "cidrv6 ipv6network ipv6interface": (n) => `${ipv6(n)}/128`,
    "base64 base64url byte": base64,
    "json-pointer": (n) => `/${word(n)}`,
    "relative-json-pointer": (n) => `0/${word(n)}`,
    "json-string": (n) => JSON.stringify(word(n)),
    "e164 phone": (n) => `+${12025550100 + n}`,
    emoji: (n) => "🙂".repeat(n + 1),
    jwt: (n) => `${segment({ alg: "HS256", typ: "JWT" })}.${segment({ sub: word(n) })}.${base64(n)}`,
  }).flatMap(([names, sample]) => names.split(" ").map((name) => [name, sample] as const)),
);

/** Letters and digits read best, so other characters are tried later. */
const ALPHABETS = [["09", "AZ", "az"], [" ~"], [" \ud7ff"]];
const PROPERTIES: Record<string, string> = { Lu: "A-Z", Ll: "a-z", N: "0-9", Nd: "0-9", P: ".", Z: " ", Zs: " " };

/** RandExp does not know Unicode properties, so each becomes a few of its characters. */
function withoutProperties(pattern: string): string {
  const narrowed = (text: string, open: string, close: string): string =>
    text.replace(/\\p\{([^}]*)\}/g, (_, name: string) => open + (PROPERTIES[name] ?? "a-z") + close);
  return pattern.replace(/\[(?:\\.|[^\]\\])*\]|\\p\{[^}]*\}|\\./g, (token) =>
    token.startsWith("[") ? narrowed(token, "", "") : narrowed(token, "[", "]"),
  );
}

/** `choose` picks every repetition, branch and character. Returns "" if the pattern is unreadable or asks too much. */
function fromPattern(pattern: string, alphabet: number, reach: number, choose: RandExp["randInt"]): string {
  try {
    const generator = new RandExp(withoutProperties(pattern));
    generator.max = reach;
    generator.randInt = choose;
    generator.defaultRange.subtract(0, 0xffff);
    for (const ends of ALPHABETS[alphabet] ?? []) generator.defaultRange.add(ends.charCodeAt(0), ends.charCodeAt(1));
    let steps = 0;
    const step = generator._gen.bind(generator);
    generator._gen = (token, groups) => {
      if (++steps > MAX_LENGTH) throw new RangeError("The pattern asks for too long a string.");
      return step(token, groups);
    };
    return generator.gen();
  } catch {
    return "";
  }
}

function* fromPatterns(patterns: string[], min: number, count: number): Generator<string> {
  // A string that must match several patterns is a piece for each, with the anchored ones at its ends.
  const place = (pattern: string): number => Number(pattern.endsWith("$")) - Number(pattern.startsWith("^"));
  const ordered = patterns.toSorted((a, b) => place(a) - place(b));
  let serial = 0;
  function* variants(make: (pattern: string) => string): Generator<string> {
    const pieces = ordered.map(make);
    const [text, [first = "", ...rest]] = [pieces.join(""), pieces];
    yield text;
    if (rest.length) yield* pieces;
    // A pattern without an anchor at its end allows anything there.
    if (count > 1) yield text + serial++;
    if (text.length >= min) return;
    const gap = min - text.length;
    for (const filler of new Set([text.at(-1) ?? "x", "x", "0"])) yield first + filler.repeat(gap) + rest.join("");
    yield text.padStart(min, text[0] ?? "x");
  }
  for (const extra of new Set([1, 0, min])) {
    for (const alphabet of ALPHABETS.keys())
      yield* variants((pattern) => fromPattern(pattern, alphabet, extra, (low, high) => Math.min(high, low + extra)));
  }
  for (let attempt = 0; attempt < RANDOM_TRIES + 3 * count; attempt++) {
    let draws = 0;
    const choose = (low: number, high: number): number =>
      low + Math.floor(draw(`${attempt} ${draws++}`)[0] * (high - low + 1));
    const reach = attempt % 2 ? 3 : Math.max(8, min);
    yield* variants((pattern) => fromPattern(pattern, attempt % 3 ? 1 : 0, reach, choose));
  }
}

/** The string must fit all of `schemas`. `count` is how many different strings the caller needs. */
export function* strings(schemas: AnyJson[], count: number): Generator<string> {
  const asked = Math.max(0, ...schemas.map(({ minLength }) => minLength ?? 0));
  const min = asked <= MAX_LENGTH ? asked : 0;
  const max = Math.min(...schemas.map(({ maxLength }) => maxLength ?? Number.POSITIVE_INFINITY));
  const sample = schemas.map(({ format, contentEncoding }) => FORMATS.get(format ?? contentEncoding)).find(Boolean);
  const sized = (n: number): string => {
    const suffix = n ? (n + 1).toString(36) : "";
    const stem = "example".padEnd(min - suffix.length, "x");
    return stem.slice(0, Math.max(0, max - suffix.length)) + suffix;
  };
  for (let n = 0; sample && n < count; n++) {
    const text = sample(n);
    yield text;
    if (text.length < min) yield text.replace("example", "example".padEnd(min - text.length + "example".length, "x"));
    if (text.length > max) yield text.replaceAll("example", "a");
  }
  for (let n = 0; n < count; n++) yield sized(n);
  const patterns = schemas.map(({ pattern }) => pattern).filter((pattern) => typeof pattern === "string");
  if (patterns.length) yield* fromPatterns(patterns, min, count);
  // A schema may rule out the first string with `not`.
  yield sized(count);
}
