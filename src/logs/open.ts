import { closeSync, openSync, readSync } from "node:fs";
import { pipeline, Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import { DECOMPRESSORS } from "../base/compression.js";
import { badFile, codeOf, fileError, type InputError, messageOf } from "../base/errors.js";
import { fileChunks, tooLarge } from "../base/files.js";
import { parseJson } from "../base/json.js";
import { LIMITS, MIB } from "../base/limits.js";
import { isGzip, isZstd } from "./format.js";
import { CASSETTE_KEY } from "./formats/cassette.js";
import { mayBeLog } from "./formats/index.js";
import type { LogInput } from "./inputs.js";
import { PRINTED_SPAN } from "./json.js";

const CHUNK_BYTES = MIB / 4;
const SHORT_HEADS = [4096, 65_536];

/** Reads without the thread pool, whose round trips take longer than the reads once every core is busy. */
async function* diskChunks(path: string, size: number, onRead?: (bytes: number) => void): AsyncGenerator<Buffer> {
  const file = openSync(path, "r");
  try {
    // The extra byte lets a small file's end be found without another buffer.
    for (let free = Buffer.allocUnsafe(Math.min(size + 1, CHUNK_BYTES)); ; ) {
      const length = readSync(file, free);
      if (!length) return;
      onRead?.(length);
      yield free.subarray(0, length);
      free = length < free.length ? free.subarray(length) : Buffer.allocUnsafe(CHUNK_BYTES);
      await setImmediate();
    }
  } finally {
    closeSync(file);
  }
}

/** A source whose start has been read to find its layout. The start is kept, because a pipe cannot be read twice. */
export interface Opened {
  head: Buffer;
  /** The head's bytes as characters, without leading space. That is quicker than decoding, and shows the same syntax. */
  start: string;
  chunks: AsyncIterable<Buffer>;
  /** Reads ahead to see whether there are more bytes than this. */
  exceeds(bytes: number): Promise<boolean>;
  whole(): Promise<Buffer>;
  close(): Promise<unknown>;
}

function readError(name: string, error: unknown): InputError {
  const code = codeOf(error) ?? "";
  if (!/^Z(STD)?_/.test(code)) return fileError("read", name, error);
  const kind = code.startsWith("Z_") ? "gzip" : "zstd";
  return badFile(name, `a damaged ${kind} file: ${messageOf(error)}`, "Copy or compress it again.");
}

const syntaxOf = (head: Buffer): string => head.toString("latin1").replace(/^(\xef\xbb\xbf)?\s*/, "");

/** Whether so short a head is enough to find the layout. */
const startsLog = (start: string): boolean => start.includes("\n{") && /^\{.*\}\r?\n\{/.test(start) && mayBeLog(start);

const joined = (chunks: Buffer[]): Buffer => (chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks));

async function peek(name: string, chunks: AsyncIterable<Buffer>): Promise<Opened> {
  const iterator = chunks[Symbol.asyncIterator]();
  const next = (): Promise<IteratorResult<Buffer>> =>
    iterator.next().catch((error) => Promise.reject(readError(name, error)));
  const peeked: Buffer[] = [];
  let size = 0;
  async function exceeds(bytes: number): Promise<boolean> {
    while (size <= bytes) {
      const { done, value } = await next();
      if (done) return false;
      peeked.push(value);
      size += value.length;
    }
    return true;
  }
  const first = (await exceeds(0)) ? peeked[0] : undefined;
  let head = SHORT_HEADS.map((bytes) => first?.subarray(0, bytes)).find((each) => each && startsLog(syntaxOf(each)));
  if (!head) {
    await exceeds(MIB - 1);
    head = joined(peeked);
  }
  async function* all(): AsyncGenerator<Buffer> {
    try {
      yield* peeked.splice(0);
      for (let step = await next(); !step.done; step = await next()) yield step.value;
    } finally {
      await iterator.return?.();
    }
  }
  return {
    head,
    start: syntaxOf(head),
    chunks: all(),
    exceeds,
    async whole() {
      if (await exceeds(LIMITS.wholeLogBytes))
        throw tooLarge(name, LIMITS.wholeLogBytes, "This format is read whole. Split it into smaller files.");
      return joined(peeked.splice(0));
    },
    close: async () => iterator.return?.(),
  };
}

/** Unpacks a compressed file as it is read, so that every limit holds for the unpacked bytes. */
export async function open({ name, bytes, isStdin }: LogInput, onRead?: (bytes: number) => void): Promise<Opened> {
  const file = await peek(
    name,
    isStdin ? process.stdin : bytes === null ? fileChunks(name) : diskChunks(name, bytes, onRead),
  );
  const unpacker = isGzip(file.head)
    ? createGunzip({ chunkSize: CHUNK_BYTES })
    : isZstd(file.head) && DECOMPRESSORS.get("zstd")?.stream();
  if (!unpacker) return file;
  // An error in any stage reaches the reader through the last one, so the callback has nothing to do.
  const opened = await peek(
    name,
    pipeline(Readable.from(file.chunks), unpacker, () => {}),
  );
  // Node's zstd reports no error if its input is cut short. Later in a file, the incomplete last line shows that.
  if (isZstd(file.head) && !opened.head.length)
    throw badFile(name, "a damaged zstd file: it unpacks to nothing", "Copy or compress it again.");
  return opened;
}

/** How a file must be read: a line at a time, as one JSON value, or as a YAML cassette. */
type Layout = "lines" | "json" | "yaml";

const SAMPLED_LINES = 20;
/** These may be one line of any length, so they must not be taken for JSON Lines. */
const WHOLE_JSON = /^\{\s*"(log|interactions|http_interactions)"\s*:/;

/** Finds the layout from the start of a file, and ignores its name. */
export function layoutOf(head: string): Layout | undefined {
  if (PRINTED_SPAN.test(head)) return "json";
  const lines = head
    .split("\n", 4 * SAMPLED_LINES)
    .filter((line) => line.trim())
    .slice(0, SAMPLED_LINES);
  const isWhole = (line: string): boolean => /^[{[]/.test(line) && parseJson(line) !== undefined;
  if (lines.length < 2 && (head.startsWith("[") || WHOLE_JSON.test(head))) return "json";
  if (lines.length < 2 ? head.startsWith("{") : isWhole(lines[0] as string)) return "lines";
  // The first line may be incomplete, if the file is only the end of a log.
  if (lines[0]?.trim() !== "[" && lines.length > 1 && lines.filter(isWhole).length * 2 >= lines.length) return "lines";
  if (/^(\{\s*"|\[\s*[{[])/.test(head)) return "json";
  return CASSETTE_KEY.test(head) ? "yaml" : undefined;
}
