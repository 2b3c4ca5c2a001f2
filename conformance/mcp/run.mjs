// node conformance/mcp/run.mjs [--python PATH] [--load N] [BEHAVIOUR...]
// Runs check --mcp on servers whose behaviour is known. --load keeps N other processes busy meanwhile.
// The Python servers need `pip install -r conformance/mcp/requirements.txt`. A time is that of the whole command, and on stdio
// it includes the server's start.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { BIN, time } from "../../bench/support/measure.mjs";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { python: { type: "string", default: "python3" }, load: { type: "string", default: "0" } },
});
const TOOLS = 10;
/** The exit code, and each tool's status, limit and findings. */
const EXPECTED = {
  free: [0, "passed, no limit"],
  locked: [1, "failed, limit 1, server-serial"],
  blocking: [1, "failed, limit 1, server-serial"],
  two: [0, "passed, limit 2"],
  busy: [1, "failed, limit 1, server-busy"],
};
const SDKS = {
  TypeScript: [process.execPath, join(import.meta.dirname, "server.mjs")],
  Python: [values.python, join(import.meta.dirname, "server.py")],
};

const children = new Set();
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
});

function start([program, ...args]) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"] });
  children.add(child);
  return child;
}

async function check(target) {
  const startedAt = performance.now();
  const child = start([process.execPath, BIN, "check", "--mcp", target, "--json"]);
  const [[code], chunks] = await Promise.all([once(child, "close"), child.stdout.toArray()]);
  return { code, checks: JSON.parse(Buffer.concat(chunks)).checks, ms: performance.now() - startedAt };
}

async function checkOverHttp(command) {
  const server = start([...command, "--port", "0"]);
  const [url] = await once(server.stdout, "data");
  return check(String(url).trim()).finally(() => server.kill("SIGKILL"));
}

const outcomeOf = ({ status, limit, findings, reason }) =>
  reason ?? [status, limit ? `limit ${limit}` : "no limit", ...findings.map(({ kind }) => kind)].join(", ");

for (let count = 0; count < Number(values.load); count++) start([process.execPath, "-e", "for (;;);"]);
console.log("| Server | SDK | Transport | Tools judged rightly | Time |\n|---|---|---|---|---|");
for (const behaviour of positionals.length ? positionals : Object.keys(EXPECTED)) {
  for (const [sdk, program] of Object.entries(SDKS)) {
    for (const transport of ["stdio", "HTTP"]) {
      const command = [...program, behaviour];
      const { code, checks, ms } = await (transport === "HTTP"
        ? checkOverHttp(command)
        : check(command.map((word) => `"${word}"`).join(" ")));
      const [expectedCode, expected] = EXPECTED[behaviour];
      const wrong = checks
        .slice(0, TOOLS)
        .flatMap((each) => (outcomeOf(each) === expected ? [] : (each.reason ?? each.description)));
      if (checks[TOOLS] && checks[TOOLS].status !== expected.split(",")[0])
        console.error(`Different tools: ${checks[TOOLS]?.status}`);
      const isRight = code === expectedCode && checks.length >= TOOLS + Number(behaviour !== "busy") && !wrong.length;
      if (!isRight) process.exitCode = 1;
      const result = `${TOOLS - wrong.length} of ${TOOLS}${isRight ? "" : `: WRONG, exit ${code}; ${[...new Set(wrong)].join("; ")}`}`;
      console.log(`| ${behaviour} | ${sdk} | ${transport} | ${result} | ${time(ms)} |`);
    }
  }
}
process.exit();
