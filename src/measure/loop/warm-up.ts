import { DUMMY_KEY } from "../../api/environment.js";
import { WIRES } from "../../api/index.js";
import { RealClock } from "../../base/clock.js";
import { documentOf } from "../../base/document.js";
import { Gateway } from "../../gateway/gateway.js";
import { MockBackend } from "../../gateway/mock-backend.js";
import { startServer } from "../../gateway/server.js";
import { checkScenario } from "../../scenario/check.js";
import type { Setup } from "../../scenario/setup.js";
import { runLoop } from "./loop.js";
import { connectToMock, sdkModel } from "./mock.js";

const CONVERSATIONS = 4;

/**
 * The first requests of a process take tens of milliseconds longer while code is loaded and compiled. So those
 * requests go to the mock, over a loopback socket if the measured requests will use sockets.
 */
export async function warmUp(setups: Setup[], usesSockets: boolean): Promise<void> {
  const tools = ["a", "b"].map((name) => ({ name, latency: 0 }));
  const data = { prompt: "Warm up.", model: "warm-up", tools, mock: { first_token: 0, per_call: 0, answer: 0 } };
  const scenario = checkScenario(documentOf(data, "warm-up"), "warm-up");
  const clock = new RealClock();
  const gateway = new Gateway(new MockBackend(scenario, clock, { seed: 0, isInstant: true }), clock);
  const server = usesSockets ? await startServer(0, (http) => gateway.handle(http)) : undefined;
  try {
    for (const api of new Set(setups.map((setup) => setup.api))) {
      const setup = { scenario, variant: "", api };
      const { client, provider } = WIRES[api];
      const send = await (server
        ? client.connect({ baseUrl: server.url + provider.basePath, dummyKey: DUMMY_KEY })
        : connectToMock(setup, clock, { seed: 0 }));
      for (let trial = 0; trial < CONVERSATIONS; trial++) {
        const model = sdkModel(setup, { send, prices: () => null, clock });
        await runLoop({ scenario, strategy: "eager", model, clock, seed: 0, trial });
      }
    }
  } finally {
    await server?.close();
  }
}
