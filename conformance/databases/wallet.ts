// A shop's agent on SQLite. Each write reads the balance, adds to the audit log, and then saves the new balance.
// With MODE=mended the writes take turns. The argument "seed" restores the data.
import { randomUUID } from "node:crypto";
import { appendFile } from "node:fs/promises";
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import Database from "better-sqlite3";
import { scheduleTools } from "../../dist/lib/tools.js";

const database = new Database("wallet.db");
const balance = (): number => database.prepare("SELECT cents FROM wallet").pluck().get() as number;

async function add(cents: number): Promise<string> {
  const before = balance();
  await appendFile("audit.log", `${cents}\n`);
  database.prepare("UPDATE wallet SET cents = ?").run(before + cents);
  return JSON.stringify({ id: randomUUID(), status: "done", at: new Date() });
}

function refund(order: number): Promise<string> {
  const cents = database
    .prepare("UPDATE orders SET refunded = 1 WHERE id = ? AND NOT refunded RETURNING cents")
    .pluck()
    .get(order) as number | undefined;
  if (cents === undefined) throw new Error(`Order ${order} has already been refunded.`);
  return add(cents);
}

const toolOf = (name: string, field: string, run: (value: number) => Promise<string> | string) =>
  betaTool({
    name,
    description: name.replace("_", " "),
    inputSchema: { type: "object", properties: { [field]: { type: "integer" } }, required: [field] },
    run: (input) => run(input[field] as number),
  });

const tools = [
  toolOf("issue_refund", "order", refund),
  toolOf("add_credit", "cents", add),
  toolOf("get_balance", "customer", () => JSON.stringify({ cents: balance() })),
];

if (process.argv[2] === "seed") {
  database.exec(`
    DROP TABLE IF EXISTS wallet; CREATE TABLE wallet AS SELECT 1000 AS cents;
    DROP TABLE IF EXISTS orders; CREATE TABLE orders AS SELECT 17 AS id, 2500 AS cents, 0 AS refunded;`);
} else {
  await new Anthropic().beta.messages.toolRunner({
    model: "claude-haiku-4-5",
    max_tokens: 1024,
    messages: [{ role: "user", content: "Refund order 17, add 5 dollars of credit, and give the balance." }],
    tools: process.env.MODE === "mended" ? scheduleTools(tools, { writes: ["issue_refund", "add_credit"] }) : tools,
  });
}
