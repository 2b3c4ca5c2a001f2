import { type Api, WIRES } from "../api/index.js";
import { RealClock } from "../base/clock.js";
import { documentOf } from "../base/document.js";
import { DUMMY_KEY } from "../gateway/environment.js";
import { Gateway } from "../gateway/gateway.js";
import { MockBackend } from "../gateway/mock-backend.js";
import { startServer } from "../gateway/server.js";
import { checkScenario } from "../scenario/check.js";
import type { Setup } from "../scenario/matrix.js";
import { runLoop } from "./loop.js";
import { mockModel, sdkModel } from "./mock/model.js";

const ROUNDS = 4;

/**
 * The first requests of a process take tens of milliseconds longer while code is loaded and compiled. This spends
 * them on the mock: over a loopback socket if the real requests will use one.
 */
export async function warmUp(setups: Setup[], usesSockets: boolean): Promise<void> {
  const tools = ["a", "b"].map((name) => ({ name, latency: 0 }));
  const data = { prompt: "Warm up.", model: "warm-up", tools, mock: { first_token: 0, per_call: 0, answer: 0 } };
  const scenario = checkScenario(documentOf(data, "warm-up"), "warm-up");
  const draws = { seed: 0, trial: 0 };
  const gateway = new Gateway(
    new MockBackend(scenario, new RealClock(), { seed: 0, isInstant: true }),
    new RealClock(),
  );
  const server = usesSockets ? await startServer(0, (http) => gateway.handle(http)) : undefined;
  try {
    for (const api of new Set<Api>(setups.map((setup) => setup.api))) {
      const setup = { scenario, variant: "", api };
      const { client, provider } = WIRES[api];
      const send = server && (await client.connect({ baseUrl: server.url + provider.basePath, dummyKey: DUMMY_KEY }));
      for (let round = 0; round < ROUNDS; round++) {
        const clock = new RealClock();
        const model = send
          ? sdkModel(setup, false, { send, prices: () => null, clock })
          : await mockModel(setup, false, () => null, clock, draws);
        await runLoop({ scenario, strategy: "eager", model, clock, ...draws });
      }
    }
  } finally {
    await server?.close();
  }
}
