import http from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import type { AnyJson } from "../base/json.js";
import { settings } from "./calls.js";
import { heldAfter, requestWait, wrap } from "./waits.js";

/** Turns each request for a model to the gateway, whatever its host. */

const isAtGateway = ({ port, hostname }: URL): boolean =>
  port === new URL(settings.gateway).port && ["127.0.0.1", "localhost"].includes(hostname);

/** The address at the gateway for a model request that is on its way elsewhere. */
function detour(url: URL, method: string, headers: Iterable<string>): string | undefined {
  const line = `${method.toUpperCase()} ${url.pathname} ${[...headers].join(" ").toLowerCase()}`;
  const isEscaping = !isAtGateway(url) && new RegExp(settings.modelRequest).test(line);
  return isEscaping ? settings.gateway + url.pathname + url.search : undefined;
}

export function watchFetch(): void {
  wrap(globalThis, "fetch", (run, [input, init]) => {
    const address = String(input?.url ?? input);
    if (!URL.canParse(address)) return run(input, init);
    const [url, method] = [new URL(address), init?.method ?? input.method ?? "GET"];
    const send = async (): Promise<unknown> => {
      const headers = new Headers(init?.headers ?? input.headers);
      const target = detour(url, method, headers.keys());
      const call = requestWait(target || isAtGateway(url) ? url.pathname : undefined, init?.body);
      if (!target) return heldAfter(call, run(input, init));
      headers.set(settings.originHeader, url.origin);
      // A dispatcher may lead to a proxy, which cannot reach this machine's loopback.
      const options = { ...init, headers, dispatcher: undefined };
      return heldAfter(call, run(input.url ? new Request(target, input) : target, options));
    };
    return send();
  });
}

export function watchHttp(): void {
  const { request } = http;
  for (const [module, protocol] of [
    [http, "http:"],
    [https, "https:"],
  ] as const) {
    wrap(module, "request", (run, args) => {
      const parts = args.map((each) => (typeof each === "string" ? new URL(each) : each));
      const fields = parts.map((each) => (each instanceof URL ? urlToHttpOptions(each) : each));
      const { hostname, host, port, path = "/", method = "GET", headers }: AnyJson = Object.assign({}, ...fields);
      // A request through a proxy has its whole address as its path.
      const base = `${protocol}//${hostname ?? host ?? "localhost"}${port ? `:${port}` : ""}`;
      const url = URL.canParse(path, base) ? new URL(path, base) : undefined;
      const target = url && detour(url, String(method), Object.keys(headers ?? {}));
      if (!url || !target) return run(...args);
      const kept = Object.entries<string>(headers ?? {}).filter(([name]) => name.toLowerCase() !== "host");
      const { signal, timeout } = Object.assign({}, ...fields);
      const options = {
        method,
        signal,
        timeout,
        headers: Object.fromEntries([...kept, [settings.originHeader, url.origin]]),
      };
      return request(target, options, typeof args.at(-1) === "function" ? args.at(-1) : undefined);
    });
  }
}
