import { SHARED_CLIENT } from "../gemini/shared-client.js";
import { GEMINI, GEMINI_ON_VERTEX } from "../providers.js";
import { decodeStream } from "../reading.js";
import type { FullWire, Wire } from "../wire.js";
import { assemble } from "./assemble.js";
import * as client from "./client.js";
import { readReply, readRequest } from "./read.js";
import * as rejections from "./rejection.js";
import * as render from "./render.js";

export const geminiInteractions: FullWire = {
  provider: GEMINI,
  path: /\/v1(?:alpha|beta)?\/interactions$/,
  isPathDistinct: true,
  reader: { readRequest, readReply, decodeStream, assemble },
  mock: { ...rejections, ...render },
  client: { ...SHARED_CLIENT, ...client, isDefaultFor: () => false },
};

export const interactionsOnVertex: Wire = {
  ...geminiInteractions,
  provider: GEMINI_ON_VERTEX,
  path: /\/(?:v1beta1|locations\/[^/]+)\/interactions$/,
};
