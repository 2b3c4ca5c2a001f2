// Runs the loop of timed-loop.mjs as a process: node timed-agent.mjs '{"timeout": 150}'
import { request } from "node:http";
import { setTimeout } from "node:timers/promises";
import { timedLoop } from "./timed-loop.mjs";

const post = (url, body, signal) =>
  new Promise((resolve, reject) => {
    const options = { method: body ? "POST" : "GET", headers: { "anthropic-version": "x" }, signal };
    request(url, options, (response) => resolve({ status: response.statusCode, chunks: response.setEncoding("utf8") }))
      .on("error", reject)
      .end(JSON.stringify(body));
  });

await timedLoop(JSON.parse(process.argv[2]), {
  env: process.env,
  now: () => performance.now(),
  sleep: (ms, signal) => setTimeout(ms, undefined, { signal }),
  post,
});
