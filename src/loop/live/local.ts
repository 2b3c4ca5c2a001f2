import { DUMMY_KEY } from "../../api/environment.js";
import { WIRES } from "../../api/index.js";
import { priceList } from "../../api/prices.js";
import { LOOPBACK } from "../../gateway/server.js";
import type { Setup } from "../../scenario/setup.js";
import type { RunHeader } from "../../trace/run.js";

/** Whether the model runs on this machine. A model with a list price is hosted, even behind a proxy on loopback. */
export function isLocalModel({ baseUrl }: RunHeader, { api, scenario }: Setup): boolean {
  const url = baseUrl ?? process.env[WIRES[api].provider.urlVariables[0]] ?? "";
  return URL.canParse(url) && LOOPBACK.test(new URL(url).host) && !priceList()(scenario.model);
}

/** A local server needs no key, but the SDKs insist on one. Any credentials in the environment are left to the SDK. */
export function dummyKeyFor(header: RunHeader, setup: Setup): string | undefined {
  const { withheld } = WIRES[setup.api].provider;
  const isConfigured = Object.entries(process.env).some(([name, value]) => value && withheld?.test(name));
  return !isConfigured && isLocalModel(header, setup) ? DUMMY_KEY : undefined;
}
