import { Secrets } from "../../base/secrets.js";
import { shellWords, type Target } from "./target.js";

/** Finds the credentials in a target, so that they can be kept out of every output. */

/** A value with such a name is a credential, however short it is. */
const PASSWORD_NAME = /(token|secret|password|passwd|passphrase|(\b|_)pass|[_-]pwd)$/i;
const KEY_NAME = /(key|auth|authorization|credentials?|\bpat|_pat|\bsig)$|secret[_-]key/i;
const PUBLIC_HEADER = /^(accept|content-|user-agent|origin|host)/i;

/** A header's value, and the parts of it that a server might quote alone: a token after its scheme, or one cookie. */
function headerParts(name: string, value: string): string[] {
  if (/^cookie$/i.test(name)) return [value, ...value.split(";").map((pair) => pair.replace(/^[^=]*=/, ""))];
  return [/authorization$/i.test(name) ? value.replace(/^[A-Za-z]+ +/, "") : value];
}

/** The target's variables, flags and URL parameters, each as a name and a value. */
function namedValuesOf(target: Target): string[][] {
  if ("url" in target) {
    const { searchParams, password } = new URL(target.url);
    const encoded = [...target.url.matchAll(/[?&]([^=&]+)=([^&#]+)/g)].map((match) => match.slice(1));
    return [["password", password], ...searchParams, ...encoded];
  }
  const line = [target.command, ...(target.args ?? [])].join(" ");
  const pairs = [
    /([\w-]+)=["']?([^\s"'&]+)/g,
    /(?<!\S)(-[\w-]+) +["']?(?!-)([^\s"']+)/g,
    /([\w-]+): *(?:Bearer |Basic )?([^\s"']+)/g,
  ];
  const inLine = pairs.flatMap((pattern) => [...line.matchAll(pattern)].map((match) => match.slice(1)));
  // A quoted value may have spaces. It comes first, so that it is replaced before its first word is.
  const words = target.args ?? shellWords(target.command) ?? [];
  const whole = words.flatMap((word, index) => {
    const [, name, value = words[index + 1] ?? ""] = /^(-[\w-]+(?=$)|[\w-]+(?==))(?:=(.*))?$/s.exec(word) ?? [];
    return name && /^[^-].*\s/s.test(value) ? [[name, value]] : [];
  });
  return [...[...whole, ...inLine].filter(([, value]) => !value?.startsWith("$")), ...Object.entries(target.env ?? {})];
}

function valuesNamed(pattern: RegExp, settings: (string | undefined)[][]): string[] {
  return settings.flatMap(([name = "", value]) => (value && pattern.test(name) ? value : []));
}

/** The target's passwords and tokens, with those that are too short for `Secrets` to look for in any text. */
export function passwordsOf(target: Target): string[] {
  return valuesNamed(PASSWORD_NAME, namedValuesOf(target));
}

/** Knows the credentials of a target and of this process, and any `more` values. */
export function secretsOf(target: Target, more: string[] = []): Secrets {
  const headers = Object.entries("url" in target ? target.headers : {});
  const values = [
    ...headers.flatMap(([name, value]) => (PUBLIC_HEADER.test(name) ? [] : headerParts(name, value))),
    ...passwordsOf(target),
    ...valuesNamed(KEY_NAME, namedValuesOf(target)),
    // A server on stdio gets this process's variables too.
    ...valuesNamed(PASSWORD_NAME, Object.entries(process.env)),
    ...more,
  ];
  return new Secrets().learn(Object.entries(process.env)).learn(values.map((value) => ["secret", value]));
}

/** Values that may or may not be credentials. An error loses little without them. */
export function possibleSecretsOf(target: Target): string[] {
  if (!("url" in target)) return Object.values(target.env ?? {});
  return new URL(target.url).pathname.split("/").filter((part) => part.length >= 16);
}
