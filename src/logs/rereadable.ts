import { createCipheriv, randomBytes, randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileError } from "../base/errors.js";

/** The bytes of a log that has been read once, from which any part can be read again. */
export interface Rereadable {
  /** Gets each chunk of the first reading. */
  keep?(chunk: Buffer): void;
  read(start: number, end: number): Buffer;
  close(): void;
}

const BLOCK_BYTES = 16;

function rangesOf(file: number): Rereadable {
  return {
    read(start, end) {
      const bytes = Buffer.allocUnsafe(end - start);
      return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, start));
    },
    close: () => closeSync(file),
  };
}

export const inPlace = (path: string): Rereadable => rangesOf(openSync(path, "r"));

/**
 * For a pipe or a compressed file. A log can hold credentials, so the copy has no name and is encrypted with a key
 * that is never stored. In counter mode, decrypting is the same as encrypting, and can start at any block.
 */
export function temporaryCopy(name: string): Rereadable {
  const writing = <Result>(write: () => Result): Result => {
    try {
      return write();
    } catch (error) {
      throw fileError("write", `a temporary copy of ${name} in ${tmpdir()}, which TMPDIR sets`, error);
    }
  };
  const path = join(tmpdir(), `abreast-${randomUUID()}`);
  const file = writing(() => openSync(path, "wx+", 0o600));
  unlinkSync(path);
  const key = randomBytes(16);
  const cipherFrom = (offset: number) => {
    const counter = Buffer.alloc(BLOCK_BYTES);
    counter.writeUIntBE(offset / BLOCK_BYTES, BLOCK_BYTES - 6, 6);
    return createCipheriv("aes-128-ctr", key, counter);
  };
  const [cipher, { read, close }] = [cipherFrom(0), rangesOf(file)];
  return {
    keep: (chunk) => writing(() => writeFileSync(file, cipher.update(chunk))),
    read(start, end) {
      const blockStart = start - (start % BLOCK_BYTES);
      return cipherFrom(blockStart)
        .update(read(blockStart, end))
        .subarray(start - blockStart);
    },
    close,
  };
}
