import type { Transform } from "node:stream";
import zlib from "node:zlib";

interface Decompressor {
  stream(): Transform;
  whole(bytes: Uint8Array, options: zlib.ZlibOptions): Buffer;
}

const gzip: Decompressor = {
  stream: zlib.createUnzip,
  // The compressed data has no end marker if the client stopped reading at the stream's last event.
  whole: (bytes, options) => zlib.unzipSync(bytes, { ...options, finishFlush: zlib.constants.Z_SYNC_FLUSH }),
};
const zstd = zlib as {
  createZstdDecompress?: Decompressor["stream"];
  zstdDecompressSync: Decompressor["whole"];
} & typeof zlib;

/** The keys are content encodings. The entry for zstd is undefined before Node 22.15. */
export const DECOMPRESSORS = new Map<unknown, Decompressor | undefined>([
  ["gzip", gzip],
  ["deflate", gzip],
  ["br", { stream: zlib.createBrotliDecompress, whole: zlib.brotliDecompressSync }],
  ["zstd", zstd.createZstdDecompress && { stream: zstd.createZstdDecompress, whole: zstd.zstdDecompressSync }],
]);
