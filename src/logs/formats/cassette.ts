import { parseDocument, Scalar, type ScalarTag, visit } from "yaml";
import { type AnyJson, asText, isRecord } from "../../base/json.js";
import { LIMITS } from "../../base/limits.js";
import { attemptEach, type LogFileContext, type LogFormat, Unreadable } from "../format.js";
import { decodeBody, HttpLogReader, modelPath } from "../http-log.js";

/** The cassettes of vcrpy and Ruby's VCR, and of the recorders that follow them. */

function bodyOf({ parsed_body, body, content, headers }: AnyJson): unknown {
  if (parsed_body !== undefined) return parsed_body;
  // vcrpy before version 6 put the body of an httpx response in `content`.
  let stored = body?.string ?? body?.content ?? body ?? content;
  if (body?.base64_string) stored = Buffer.from(asText(body.base64_string), "base64");
  if (!Buffer.isBuffer(stored)) return stored;
  const encoding = Object.entries(headers ?? {}).find(([name]) => name.toLowerCase() === "content-encoding");
  return decodeBody(stored, asText([encoding?.[1]].flat()[0]));
}

function readInteraction(http: HttpLogReader, interaction: AnyJson, place: string): void {
  const { request, response } = interaction ?? {};
  const path = modelPath(request?.method, request?.uri ?? request?.url);
  if (!path) return;
  const received = isRecord(response) ? response : {};
  const status = Number(received.status?.code ?? received.status_code ?? received.code ?? received.status);
  http.add({ path, request: bodyOf(request), response: bodyOf(received), status }, place);
}

const interactionsOf = (value: AnyJson): unknown => value.interactions ?? value.http_interactions;

/** A cassette in JSON. The more common YAML form follows. */
export const cassette: LogFormat = {
  name: "VCR cassette",
  keys: ["interactions", "http_interactions"],
  recognises: (value) => Array.isArray(interactionsOf(value)),
  reader: (reading) => ({
    take(value, file) {
      const http = new HttpLogReader(reading);
      attemptEach(reading, interactionsOf(value) as unknown[], `${file} entry`, (interaction, place) =>
        readInteraction(http, interaction, place),
      );
      http.end();
    },
  }),
};

export const CASSETTE_KEY = /^["']?(?:http_)?interactions["']?:/m;
const ENCODING_HEADER = /^( +)["']?content-encoding["']?:.*\n(?:\1[- ].*\n)*/im;

/** Python writes `!!binary`, and Ruby `!binary`. */
const BINARY = ["tag:yaml.org,2002:binary", "!binary"].map(
  (tag): ScalarTag => ({ tag, resolve: (text) => Buffer.from(text, "base64") }),
);

/** Headers are most of an interaction's lines, and slow to parse. Only the one that decodes a body is needed. */
function withoutHeaders(source: string, indent: string): string {
  const blocks = new RegExp(`^(${indent} {4}headers:\\n)((?:${indent} {6}.*\\n|\\n)+)`, "gm");
  return source.replace(blocks, (_, key, headers) => key + (ENCODING_HEADER.exec(headers)?.[0] ?? ""));
}

function parseItem(source: string, indent: string): AnyJson {
  // Older libyaml leaves the quote that closes a string at the margin, which YAML does not allow.
  const fixed = source.replace(/^'$/gm, `${indent}        '`);
  const document = parseDocument(withoutHeaders(fixed, indent), {
    customTags: BINARY,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: "error",
  });
  if (document.errors.length) throw new Unreadable("not valid YAML");
  // An anchor in another interaction cannot be resolved. Recorders share only headers and statuses that way.
  if (source.includes("*id"))
    visit(document, { Alias: (_, alias) => (alias.resolve(document) ? undefined : new Scalar(null)) });
  try {
    return document.toJS({ maxAliasCount: LIMITS.yamlAliases })?.[0];
  } catch {
    throw new Unreadable("YAML aliases that cannot be followed");
  }
}

/** Parses one interaction at a time, so that a damaged one does not affect the others and memory use stays low. */
export function readYamlCassette(whole: string, file: string, reading: LogFileContext): void {
  const http = new HttpLogReader(reading);
  const lines = whole.split(/\r\n?|\n/);
  const first = lines.findIndex((line) => CASSETTE_KEY.test(line)) + 1;
  const indent = /^ */.exec(lines.find((line, index) => index >= first && /^ *-(\s|$)/.test(line)) ?? "")?.[0] ?? "";
  const itemStart = new RegExp(`^${indent}-(\\s|$)`);
  let start = -1;
  for (let index = first; index <= lines.length; index++) {
    const line = lines[index];
    const isItem = line !== undefined && itemStart.test(line);
    if (line !== undefined && !isItem && !/^(\w+:|---|\.\.\.)/.test(line)) continue;
    if (start >= 0) {
      const [source, place] = [lines.slice(start, index).join("\n"), `${file}:${start + 1}`];
      reading.attempt(place, () => readInteraction(http, parseItem(`${source}\n`, indent), place));
    }
    start = isItem ? index : -1;
  }
  http.end();
}
