import { readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { codeOf, fileError, InputError, messageOf } from "../base/errors.js";
import { fileChunks, tooLarge } from "../base/files.js";
import { LIMITS, MIB } from "../base/limits.js";
import { isGzip } from "./body.js";

export const STANDARD_INPUT = "-";
const SKIPPED_FOLDERS = new Set([".git", "node_modules"]);

export interface LogInput {
  name: string;
  /** The user named this file, rather than its folder, so it must be a log. */
  isNamed: boolean;
  chunks(): AsyncIterable<Buffer>;
}

/** Links to folders are not followed, since they can loop. */
function* filesIn(folder: string): Generator<string> {
  for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && !SKIPPED_FOLDERS.has(entry.name)) yield* filesIn(path);
    else if (statSync(path, { throwIfNoEntry: false })?.isFile()) yield path;
  }
}

/** Lists each file once, even if several paths lead to it. */
export function inputsOf(paths: readonly string[]): LogInput[] {
  const sources = new Map<string, LogInput>();
  for (const path of paths) {
    if (path === STANDARD_INPUT) {
      sources.set(path, { name: "stdin", isNamed: true, chunks: () => process.stdin });
      continue;
    }
    try {
      const isNamed = !statSync(path).isDirectory();
      for (const name of isNamed ? [path] : filesIn(path)) {
        const identity = statSync(name).isFile() ? realpathSync(name) : name;
        if (!sources.has(identity)) sources.set(identity, { name, isNamed, chunks: () => fileChunks(name) });
      }
    } catch (error) {
      throw fileError("read", path, error);
    }
  }
  return [...sources.values()];
}

/** A source whose start has been read to find its layout. The start is kept, because a pipe cannot be read twice. */
interface Opened {
  head: Buffer;
  chunks: AsyncIterable<Buffer>;
  whole(): Promise<Buffer>;
  close(): Promise<unknown>;
}

function readError(name: string, error: unknown): InputError {
  if (!codeOf(error)?.startsWith("Z_")) return fileError("read", name, error);
  return new InputError(`${name} is a damaged gzip file: ${messageOf(error)}. Copy or compress it again.`);
}

async function peek(name: string, chunks: AsyncIterable<Buffer>): Promise<Opened> {
  const iterator = chunks[Symbol.asyncIterator]();
  const next = (): Promise<IteratorResult<Buffer>> =>
    iterator.next().catch((error) => Promise.reject(readError(name, error)));
  const start: Buffer[] = [];
  for (let size = 0; size < MIB; ) {
    const { done, value } = await next();
    if (done) break;
    start.push(value);
    size += value.length;
  }
  async function* all(): AsyncGenerator<Buffer> {
    try {
      yield* start.splice(0);
      for (let step = await next(); !step.done; step = await next()) yield step.value;
    } finally {
      await iterator.return?.();
    }
  }
  return {
    head: Buffer.concat(start),
    chunks: all(),
    async whole() {
      const buffered: Buffer[] = [];
      let size = 0;
      for await (const chunk of all()) {
        size += chunk.length;
        if (size > LIMITS.wholeLogBytes)
          throw tooLarge(name, LIMITS.wholeLogBytes, "This format is read whole. Split it into smaller files.");
        buffered.push(chunk);
      }
      return Buffer.concat(buffered);
    },
    close: async () => iterator.return?.(),
  };
}

/** Unpacks gzip as it is read, so that every limit holds for the unpacked bytes. */
export async function open({ name, chunks }: LogInput): Promise<Opened> {
  const file = await peek(name, chunks());
  if (!isGzip(file.head)) return file;
  // An error in any stage reaches the reader through the last one, so the callback has nothing to do.
  const gunzip = pipeline(Readable.from(file.chunks), createGunzip({ chunkSize: MIB / 4 }), () => {});
  return peek(name, gunzip);
}
