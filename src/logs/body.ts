import { isUtf8 } from "node:buffer";
import zlib from "node:zlib";
import { codeOf } from "../base/errors.js";
import { LIMITS, MIB } from "../base/limits.js";
import { Unreadable } from "./format.js";

type Inflate = (bytes: Uint8Array, options: zlib.ZlibOptions) => Buffer;

/** By content encoding. Node has zstd from 22.15. */
const INFLATERS = new Map<string, Inflate | undefined>([
  ["gzip", zlib.unzipSync],
  ["deflate", zlib.unzipSync],
  ["br", zlib.brotliDecompressSync],
  ["zstd", (zlib as { zstdDecompressSync?: Inflate }).zstdDecompressSync],
]);

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** The text of a body that a recorder kept as bytes. Some recorders keep the encoding's header but not the encoding. */
export function bodyText(bytes: Buffer, contentEncoding: string): string {
  if (isUtf8(bytes)) return bytes.toString();
  const encoding = isGzip(bytes) ? "gzip" : contentEncoding.trim().toLowerCase();
  if (!INFLATERS.has(encoding)) return bytes.toString();
  const inflate = INFLATERS.get(encoding);
  if (!inflate) throw new Unreadable("a zstd body, which needs Node 22.15 or later");
  // A client that stops at a stream's last event leaves the compressed data without its end.
  const finishFlush = inflate === zlib.unzipSync ? zlib.constants.Z_SYNC_FLUSH : undefined;
  try {
    return inflate(bytes, { maxOutputLength: LIMITS.bodyBytes, finishFlush }).toString();
  } catch (error) {
    const isTooLarge = codeOf(error) === "ERR_BUFFER_TOO_LARGE";
    throw new Unreadable(
      isTooLarge
        ? `a body that unpacks to over the limit of ${LIMITS.bodyBytes / MIB} MiB`
        : `damaged ${encoding} data`,
    );
  }
}
