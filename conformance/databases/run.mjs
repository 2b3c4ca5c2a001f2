// node conformance/databases/run.mjs: records and gates apps on real databases, and exits with 1 if a verdict is wrong.
// It needs install.sh, Linux with unshare, and PostgreSQL's programs. It starts a database of its own, on a socket file.
import { execFile, execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { BIN, ROOT, temporary, time } from "../../bench/support/measure.mjs";
import { ONLY_LOOPBACK } from "../isolated.mjs";

const here = (name) => join(import.meta.dirname, name);
const CRM = `"${here(".venv/bin/python")}" "${here("crm.py")}"`;
const WALLET = `"${join(ROOT, "node_modules/.bin/jiti")}" "${here("wallet.ts")}"`;
const RESET = ["--reset", `${WALLET} seed`];

/** The calls of each response, by the first tool that the app offers. */
const PLAYS = {
  get_customer: [["get_customer", "list_invoices", "count_tickets"].map((name) => [name, { customer: 7 }])],
  issue_refund: [
    [
      ["issue_refund", { order: 17 }],
      ["add_credit", { cents: 500 }],
    ],
    [["get_balance", { customer: 7 }]],
  ],
};

const DRIVERS = ["pg", "asyncpg", "psycopg-async", "psycopg", "psycopg2"];

/** Each query takes about a millisecond. The waits of psycopg2 are inside its C code, where no preload reaches. */
function driverGates(driver) {
  const python = `"${here(".venv/bin/python")}" "${here("stock.py")}" ${driver}`;
  const agent = driver === "pg" ? `node "${here("stock.mjs")}"` : python;
  const args = ["gate", here("../own-tools.yaml"), "--agent", agent, "--allow-writes"];
  const isSeen = driver !== "psycopg2";
  const expected = {
    racing: [1, "write-race", /^/],
    fixed: [0, "", /^/],
    "write lock": isSeen ? [0, "", /^/] : [1, "write-race", /a lock inside could not be seen/],
    ...(isSeen && { "read lock": [1, "ran-serially", /Remove the lock/] }),
    ...(driver === "psycopg" && { blocking: [1, "ran-serially", /blocks the event loop at \S+stock\.py:\d+/] }),
  };
  return Object.entries(expected).map(([mode, right]) => [`${driver}, ${mode}`, mode, args, right]);
}

function withDatabase() {
  const programs = process.env.PG_BIN ?? join("/usr/lib/postgresql", readdirSync("/usr/lib/postgresql").at(-1), "bin");
  const [host, data] = [temporary("postgres"), temporary("postgres/data")];
  mkdirSync(host);
  // PostgreSQL refuses to run as root, so its own user needs a way in.
  for (const folder of [dirname(host), host]) chmodSync(folder, 0o777);
  const asOwner = process.getuid() === 0 ? ["runuser", "-u", "postgres", "--"] : [];
  const postgres = (name, ...args) => {
    const [program, ...rest] = [...asOwner, join(programs, name), "-D", data, ...args];
    execFileSync(program, rest, { cwd: host, stdio: "ignore" });
  };
  const env = { ...process.env, PGHOST: host, PGUSER: "postgres" };
  postgres("initdb", "-U", "postgres", "-A", "trust");
  postgres("pg_ctl", "-o", `-k ${host} -c listen_addresses=`, "start");
  try {
    execFileSync(join(programs, "psql"), ["-qf", here("crm.sql")], { env });
    const inside = [...ONLY_LOOPBACK, process.execPath, import.meta.filename, "--inside"];
    process.exitCode = spawnSync("unshare", inside, { env, stdio: "inherit" }).status;
  } finally {
    postgres("pg_ctl", "-m", "immediate", "stop");
  }
}

async function startModel() {
  const threads = new Map();
  const model = createServer(async (request, response) => {
    const { tools, messages, thread } = JSON.parse(Buffer.concat(await request.toArray()));
    // The tool runner leaves its history on the server.
    const [app, round] = threads.get(thread?.previous_message_id) ?? [tools[0].name, (messages.length - 1) / 2];
    const [calls, id] = [PLAYS[app][round], `msg_${threads.size}`];
    threads.set(id, [app, round + 1]);
    const content = calls?.map(([name, input], at) => ({ type: "tool_use", id: `toolu_${id}_${at}`, name, input }));
    const reply = { id, type: "message", role: "assistant", usage: { input_tokens: 10, output_tokens: 10 } };
    const ending = {
      content: content ?? [{ type: "text", text: "Done." }],
      stop_reason: calls ? "tool_use" : "end_turn",
    };
    response.setHeader("content-type", "application/json").end(JSON.stringify({ ...reply, ...ending }));
  }).listen(0, "127.0.0.1");
  await once(model, "listening");
  return model;
}

function abreast(mode, ...args) {
  const options = { cwd: temporary(""), env: { ...process.env, MODE: mode, ANTHROPIC_API_KEY: "test" } };
  return new Promise((resolve) => {
    execFile(process.execPath, [BIN, ...args, "--json"], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, json: stdout && JSON.parse(stdout), stderr }),
    );
  });
}

async function gateApps() {
  const model = await startModel();
  const record = ["record", "--base-url", `http://127.0.0.1:${model.address().port}`];
  await abreast("mended", ...record, "--agent", CRM, "--out", "crm.yaml");
  await abreast("mended", ...record, "--agent", WALLET, ...RESET, "--out", "wallet.yaml");
  model.close();
  // The first app's tools are no functions, so the preload cannot see them, and they are too quick to time.
  const [crm, wallet] = [
    ["gate", "crm.yaml", "--agent", CRM, "--allow-unchecked"],
    ["gate", "wallet.yaml", "--agent", WALLET, "--allow-writes"],
  ];
  const seed = () => execFileSync("sh", ["-c", RESET[1]], { cwd: temporary("") });
  const gates = [
    ["PostgreSQL, one connection", "shared", crm, [1, "unsafe-overlap", /another operation is in progress/]],
    ["PostgreSQL, a pool", "mended", crm, [0, "", /^/]],
    [
      "SQLite, writes at once",
      "racing",
      [...wallet, ...RESET],
      [1, "write-race,unsafe-overlap", /alone: +4000\ntogether: (1500|3500)/],
    ],
    ["SQLite, writes in turn", "mended", [...wallet, ...RESET], [0, "", /^/]],
    // The recording keeps its reset, so this replaces it with one that does nothing.
    [
      "SQLite, writes in turn, no reset",
      "mended",
      [...wallet, "--reset", "true"],
      [3, "", /already been refunded.*--reset/s],
    ],
    ...DRIVERS.flatMap(driverGates),
  ];
  console.log("| App | Exit code | Findings | Right | Time |\n| --- | --- | --- | --- | --- |");
  for (const [name, mode, args, [expectedCode, expectedKinds, said]] of gates) {
    seed();
    const startedAt = performance.now();
    const { code, json, stderr } = await abreast(mode, ...args);
    const kinds = [...new Set(json.results?.flatMap(({ findings }) => findings.map(({ kind }) => kind)))].join();
    const isRight = code === expectedCode && kinds === expectedKinds && said.test(stderr + JSON.stringify(json));
    console.log(
      `| ${name} | ${code} | ${kinds || "none"} | ${isRight ? "yes" : "NO"} | ${time(performance.now() - startedAt)} |`,
    );
    if (isRight) continue;
    console.error(stderr, json.stopped ?? "", JSON.stringify(json.gate));
    process.exitCode = 1;
  }
}

if (process.argv[2] === "--inside") await gateApps();
else withDatabase();
