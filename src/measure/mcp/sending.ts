import { type Connection, PING_MS, ServerFailure } from "./connection.js";
import { LARGEST_GROUP, type SendCalls } from "./plan.js";

/** How the calls of a check reach the server. */

/** A client whose answer went to another waits this much longer than the calls need. */
const LOST_ANSWER_MS = 2_000;

async function elapsedMs(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

export interface OneClient {
  send: SendCalls;
  /** What a group costs with no work in it. */
  overheadMs: number;
}

/** Measures the way to the server and back, which the times then leave out. This also opens the sockets. */
export async function fromOneClient(connection: Connection): Promise<OneClient> {
  const ping = (count: number): Promise<number> =>
    elapsedMs(() => Promise.all(Array.from({ length: count }, () => connection.ping())));
  const isIgnored = (await ping(LARGEST_GROUP)) >= PING_MS;
  const quickest = async (count: number, tries: number): Promise<number> =>
    tries > 1 ? Math.min(await ping(count), await quickest(count, tries - 1)) : ping(count);
  const groupMs = isIgnored ? 0 : await quickest(LARGEST_GROUP, 2);
  const tripMs = isIgnored ? 0 : await quickest(1, 6);
  return {
    overheadMs: groupMs - tripMs,
    send(calls, expectedMs) {
      const startMs = performance.now();
      const answers = calls.map(async ({ tool, input }) => {
        const answer = await connection.call(tool, input, { extraMs: expectedMs });
        return { ...answer, ms: Math.max(0, performance.now() - startMs - tripMs) };
      });
      return Promise.all(answers);
    },
  };
}

/** Sends each call from a new client. Those number their requests alike, which a server must not mix up. */
export function fromNewClients(connect: () => Connection): SendCalls {
  return async (calls, expectedMs) => {
    const clients = calls.map(connect);
    try {
      for (const client of clients) await client.open();
      const startMs = performance.now();
      const signal = calls.length > 1 ? AbortSignal.timeout(Math.ceil(2 * expectedMs + LOST_ANSWER_MS)) : undefined;
      const answers = calls.map(async ({ tool, input }, index) => {
        const answer = await (clients[index] as Connection).call(tool, input, { signal }).catch((error) => {
          if (error instanceof ServerFailure && error.kind === "stopped") throw error;
          return { isError: true, text: "No answer came." };
        });
        return { ...answer, ms: performance.now() - startMs };
      });
      return await Promise.all(answers);
    } finally {
      await Promise.all(clients.map((client) => client.close()));
    }
  };
}
