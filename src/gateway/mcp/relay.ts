import { request } from "node:http";

/**
 * The program that ABREAST_MCP_CONFIG names. It copies bytes between its stdio and abreast, where the MCP server runs.
 * It reads no message, so it cannot hold one back, and it ends as soon as either side does.
 */

const [url = ""] = process.argv.slice(2);

function fail(why: string): never {
  process.stderr.write(`Cannot reach abreast at ${url}: ${why}. This configuration works only while its run lasts.\n`);
  process.exit(1);
}

request(url, { method: "CONNECT", path: new URL(url).host, agent: false })
  .on("error", (error) => fail(error.message))
  .on("connect", ({ statusCode }, socket, head) => {
    if (statusCode !== 200) fail(`it answered with status ${statusCode}`);
    process.stdout.on("error", () => process.exit()).write(head);
    socket.setNoDelay().on("error", () => {});
    socket.on("close", () => process.stdout.write("", () => process.exit()));
    process.stdin.pipe(socket).pipe(process.stdout, { end: false });
  })
  .end();
