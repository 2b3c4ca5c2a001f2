import { appEnvironment } from "../api/environment.js";
import { taskVariables } from "../gateway/environment.js";
import type { GatewayServer } from "../gateway/server.js";
import type { Scenario } from "../scenario/schema.js";

/** Against the mock, the agent keeps its settings, but gets dummy keys and exports no traces. */
export function agentEnvironment(gateway: GatewayServer, isLive: boolean, scenario?: Scenario): NodeJS.ProcessEnv {
  const noProxy = ["127.0.0.1", process.env.NO_PROXY ?? process.env.no_proxy].filter(Boolean).join();
  return {
    ...appEnvironment(gateway, !isLive),
    NO_PROXY: noProxy,
    no_proxy: noProxy,
    ...(scenario && { ...taskVariables(scenario, gateway.url), ...gateway.offerMcp() }),
  };
}
