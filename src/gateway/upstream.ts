import { once } from "node:events";
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import type { Incoming } from "./server.js";

/** Where each provider's requests go, as its SDK takes it. */
export interface Upstream {
  anthropic: string;
  openai: string;
}

/** With a base URL, all traffic goes there, whichever API the agent turns out to speak. */
export function upstreamOf(baseUrl: string | undefined, isAnthropic: boolean): Upstream {
  const { ANTHROPIC_BASE_URL, OPENAI_BASE_URL } = process.env;
  const base = baseUrl?.replace(/\/+$/, "");
  if (!base) {
    return {
      anthropic: ANTHROPIC_BASE_URL || "https://api.anthropic.com",
      openai: OPENAI_BASE_URL || "https://api.openai.com/v1",
    };
  }
  return { anthropic: base, openai: isAnthropic && !base.endsWith("/v1") ? `${base}/v1` : base };
}

const HOP_BY_HOP = /^(host|connection|keep-alive|transfer-encoding|upgrade|proxy-.*|expect|te)$/i;

export function endToEnd({ headers }: IncomingMessage): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));
}

/** Sends an agent's request on. With `changedBody`, it asks for a response that is not compressed, so that it can be edited. */
export async function forward(
  { request, response, body, wire }: Incoming,
  { anthropic, openai }: Upstream,
  changedBody?: string,
): Promise<IncomingMessage> {
  const path = request.url?.startsWith("/") ? request.url : "/";
  const isAnthropic = wire ? wire.api === "anthropic" : "anthropic-version" in request.headers;
  // The Vercel AI SDK takes Anthropic's base URL to end in /v1, so the /v1 may be in the base, the path or neither.
  const url = isAnthropic
    ? anthropic.replace(/(\/v1)?\/*$/, "") + path.replace(/^(?=\/messages)/, "/v1")
    : openai.replace(/\/+$/, "") + path.replace(/^\/v1(?=\/)/, "");
  const headers = endToEnd(request);
  // Only encodings that can be read here are offered.
  const offered = String(headers["accept-encoding"] ?? "").split(/\s*,\s*/);
  if (offered.includes("zstd"))
    headers["accept-encoding"] = offered.filter((name) => name !== "zstd").join(", ") || "identity";
  if (changedBody)
    Object.assign(headers, { "content-length": Buffer.byteLength(changedBody), "accept-encoding": "identity" });
  const outgoing = (url.startsWith("https:") ? httpsRequest : httpRequest)(url, { method: request.method, headers });
  response.once("close", () => response.writableFinished || outgoing.destroy());
  const replied = once(outgoing, "response");
  // Once the response has begun, its own stream reports a break.
  outgoing.on("error", () => {}).end(changedBody ?? body);
  return (await replied)[0];
}
