import {
  createReadStream,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, relative } from "node:path";
import { badFile, codeOf, FileError, fileError } from "./errors.js";
import { LIMITS, MIB } from "./limits.js";

const NEWLINE = 10;

/** `what` is a file, or a part of one. */
export function tooLarge(what: string, maxBytes: number, advice: string): FileError {
  const problem = `larger than the limit of ${maxBytes / MIB} MiB`;
  return new FileError(`${what} is ${problem}. ${advice}`, `it, or an entry in it, is ${problem}`);
}

export const notUtf8 = (name: string): FileError => badFile(name, "not UTF-8 text", "Save it as UTF-8.");

export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (error) {
    if (codeOf(error) !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    throw notUtf8(name);
  }
}

export function readText(path: string, maxBytes: number): string {
  try {
    if (statSync(path).size > maxBytes) throw tooLarge(path, maxBytes, "Split it into smaller files.");
    return decodeText(readFileSync(path), path);
  } catch (error) {
    throw fileError("read", path, error);
  }
}

/** Replaces a file atomically, so that a full disk does not destroy the old one. */
export function replaceFile(path: string, content: string | Uint8Array): void {
  const old = statSync(path, { throwIfNoEntry: false });
  const target = old ? realpathSync(path) : path;
  const temporary = `${target}.${process.pid}.tmp`;
  try {
    // A pipe or a device must be written to, not replaced.
    if (old && !old.isFile()) writeFileSync(path, content);
    else {
      writeFileSync(temporary, content, { mode: old?.mode });
      renameSync(temporary, target);
    }
  } catch (error) {
    rmSync(temporary, { force: true });
    throw fileError("write", path, error);
  }
}

export function withPlainLineEnds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** Writes a file that must not exist yet, and makes its folder. */
export function createFile(path: string, text: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: "wx" });
  } catch (error) {
    throw fileError("write", path, error);
  }
}

/** A relative path to write into a file that other systems will read. */
export const portablePath = (from: string, to: string): string => relative(from, to).replaceAll("\\", "/");

export interface Line {
  text: string;
  number: number;
  /** Where the line starts, in bytes. */
  offset: number;
}

export function fileChunks(path: string): AsyncIterable<Buffer> {
  return createReadStream(path, { highWaterMark: MIB / 4 });
}

/** Visits each line that is not blank. `node:readline` has no byte offsets and no limit on a line's length. */
export async function eachLine(
  name: string,
  chunks: AsyncIterable<Buffer>,
  visit: (line: Line) => void,
): Promise<void> {
  let buffered: Buffer[] = [];
  let bufferedBytes = 0;
  let number = 0;
  let offset = 0;
  const emit = (tail: Buffer): void => {
    const bytes = buffered.length ? Buffer.concat([...buffered, tail]) : tail;
    // trim() also removes a carriage return and a byte-order mark.
    const text = bytes.toString().trim();
    number++;
    if (text) visit({ text, number, offset });
    offset += bytes.length + 1;
    if (buffered.length) buffered = [];
    bufferedBytes = 0;
  };
  try {
    for await (const chunk of chunks) {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        emit(chunk.subarray(start, end));
        start = end + 1;
      }
      buffered.push(chunk.subarray(start));
      bufferedBytes += chunk.length - start;
      if (bufferedBytes > LIMITS.lineBytes) {
        throw tooLarge(`${name}:${number + 1}: the line`, LIMITS.lineBytes, "Remove it, or split it.");
      }
    }
  } catch (error) {
    throw codeOf(error) ? fileError("read", name, error) : error;
  }
  emit(Buffer.alloc(0));
}
