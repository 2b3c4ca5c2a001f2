import { once } from "node:events";
import { type Agent, request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { PassThrough } from "node:stream";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";
import { appVariables } from "../api/credentials.js";
import { ORIGIN_HEADER } from "../api/model-requests.js";
import { credentialOf, fitsUrl, HOSTS, hostOf, PROVIDERS, realUrl } from "../api/providers.js";
import { ResponseTooLarge } from "../api/response.js";
import type { Provider } from "../api/wire.js";
import { DECOMPRESSORS } from "../base/compression.js";
import { InputError } from "../base/errors.js";
import { listOf } from "../base/format.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import type { HttpRequest } from "./backend.js";

/** `--base-url` is one server, which must never get the key of another. */
function secondKeyError(providers: Provider[]): InputError {
  const variables = providers.map(({ urlVariables }) => urlVariables[0]);
  return new InputError(
    `--base-url does not say which provider it stands for, so abreast did not send it a key that may be another's. Leave it out, and set ${listOf(variables, 9, "or")} to that address.`,
  );
}

/** Refuses a run of the built-in loop in which `--base-url` would get different providers' keys. */
export function checkOneKey(providers: Provider[]): void {
  const keys = new Set(providers.map((each) => (each.keyVariable && process.env[each.keyVariable]) || each));
  if (keys.size > 1) throw secondKeyError([...new Set(providers)]);
}

/** Decides where an agent's requests go: to `--base-url`, or else where the agent would have sent them. */
export class Upstream {
  private readonly variables = appVariables();
  /** The first credential that went to `baseUrl`. */
  private first: { provider: Provider; credential: string } | undefined;

  /** `own` is the provider of the scenario's model. `baseUrl` is as its SDK takes it. */
  constructor(
    private readonly baseUrl?: string,
    private readonly own?: Provider,
  ) {}

  /** The base URL that the user has chosen for a provider, if any. */
  chosenFor(provider: Provider): string | undefined {
    const { baseUrl } = this;
    if (!baseUrl) return realUrl(provider, this.variables);
    const isWhole = provider === this.own || HOSTS.includes(provider) || baseUrl.endsWith(provider.basePath);
    return isWhole ? baseUrl : baseUrl + provider.basePath;
  }

  /** Throws an `InputError` if the request's address is not known, or if its key may not go there. */
  route(http: HttpRequest, maker: Provider): { provider: Provider; url: string } {
    const provider = hostOf(http, this.variables) ?? maker;
    const [origin, path] = [String(http.headers[ORIGIN_HEADER]), http.url.startsWith("/") ? http.url : "/"];
    // The app chose this address, and a key that belongs to it.
    if (/^https?:\/\/[^/]+$/.test(origin) && URL.canParse(origin)) return { provider, url: origin + path };
    const credential = credentialOf(http);
    if (this.baseUrl && credential) this.checkKey(this.baseUrl, provider, credential);
    const { defaultUrl } = provider;
    const baseUrl = this.chosenFor(provider) ?? (typeof defaultUrl === "string" ? defaultUrl : defaultUrl(http));
    return { provider, url: provider.urlFor(baseUrl, path) };
  }

  private checkKey(baseUrl: string, provider: Provider, credential: string): void {
    const { first, variables } = this;
    // A gateway may serve several APIs under one key.
    if (first && (first.provider === provider || first.credential === credential)) return;
    if (first) throw secondKeyError([first.provider, provider]);
    // An app's first request may be a side one, to its second provider.
    const isRival = (other: Provider): boolean => {
      const key = other.keyVariable && variables[other.keyVariable];
      return other !== provider && Boolean(key) && key !== credential && fitsUrl(other, baseUrl);
    };
    const rivals = provider === this.own && fitsUrl(provider, baseUrl) ? [] : PROVIDERS.filter(isRival);
    if (rivals.length) throw secondKeyError([provider, ...rivals]);
    this.first = { provider, credential };
  }
}

const tunnels = new Map<string, Agent>();

/** The agent for the proxy that HTTPS_PROXY names, unless NO_PROXY exempts this URL. */
function tunnelFor(url: string): Agent | undefined {
  const proxy = getProxyForUrl(url);
  return proxy ? getOrAdd(tunnels, proxy, () => new HttpsProxyAgent(proxy, { keepAlive: true })) : undefined;
}

const HOP_BY_HOP = /^(host|connection|keep-alive|transfer-encoding|upgrade|proxy-.*|expect|te)$/i;

export function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name)));
}

/** Sends an agent's request on, with its own body or with a changed one. Signing may delay `onSend`. */
export async function forward(
  http: HttpRequest,
  maker: Provider,
  upstream: Upstream,
  { body = http.body, onSend }: { body?: Buffer; onSend?(): void } = {},
): Promise<IncomingMessage> {
  const { provider, url } = upstream.route(http, maker);
  const { [ORIGIN_HEADER]: origin, ...headers } = endToEnd(http.headers);
  // Only encodings that can be read here are offered.
  const offered = String(headers["accept-encoding"] ?? "").split(/\s*,\s*/);
  headers["accept-encoding"] = offered.filter((name) => DECOMPRESSORS.get(name.split(";")[0])).join(", ") || "identity";
  if (body !== http.body) headers["content-length"] = String(body.length);
  if (!origin) Object.assign(headers, await provider.authorize?.(http, new URL(url)));
  onSend?.();
  const options = { method: http.method, headers, signal: http.signal() };
  const outgoing = url.startsWith("https:")
    ? httpsRequest(url, { ...options, agent: tunnelFor(url) })
    : httpRequest(url, options);
  const replied = once(outgoing, "response");
  // Once the response has begun, its own stream reports a break.
  outgoing.on("error", () => {}).end(body);
  return (await replied)[0];
}

/** Reads a response to its end, both as it came and decompressed. Gives whether it came whole. */
export async function receive(
  reply: IncomingMessage,
  onRaw: (bytes: Buffer) => void,
  onDecoded: (bytes: Buffer) => void,
): Promise<boolean> {
  let size = 0;
  const decoder = DECOMPRESSORS.get(reply.headers["content-encoding"])?.stream() ?? new PassThrough();
  const decoded = new Promise((resolve) => decoder.on("error", () => {}).once("close", resolve));
  decoder.on("data", (bytes: Buffer) => {
    size += bytes.length;
    if (size > LIMITS.bodyBytes) decoder.destroy(new ResponseTooLarge());
    else onDecoded(bytes);
  });
  try {
    for await (const chunk of reply) {
      if (decoder.errored) return false;
      decoder.write(chunk);
      onRaw(chunk);
    }
    return true;
  } catch {
    return false;
  } finally {
    decoder.end();
    await decoded;
  }
}
