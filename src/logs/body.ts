import { isUtf8 } from "node:buffer";
import { DECOMPRESSORS } from "../base/compression.js";
import { codeOf } from "../base/errors.js";
import { LIMITS, MIB } from "../base/limits.js";
import { Unreadable } from "./format.js";

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** Decodes a body that was stored as bytes. Some recorders decompress the body but keep its Content-Encoding header. */
export function bodyText(bytes: Buffer, contentEncoding: string): string {
  if (isUtf8(bytes)) return bytes.toString();
  const encoding = isGzip(bytes) ? "gzip" : contentEncoding.trim().toLowerCase();
  if (!DECOMPRESSORS.has(encoding)) return bytes.toString();
  const decompressor = DECOMPRESSORS.get(encoding);
  if (!decompressor) throw new Unreadable("a zstd body, which needs Node 22.15 or later");
  try {
    return decompressor.whole(bytes, { maxOutputLength: LIMITS.bodyBytes }).toString();
  } catch (error) {
    const isTooLarge = codeOf(error) === "ERR_BUFFER_TOO_LARGE";
    throw new Unreadable(
      isTooLarge
        ? `a body that unpacks to over the limit of ${LIMITS.bodyBytes / MIB} MiB`
        : `damaged ${encoding} data`,
    );
  }
}
