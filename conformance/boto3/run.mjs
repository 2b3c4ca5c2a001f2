// Gates a boto3 agent, sound and with each fault, and records it while it signs its requests. It prints a Markdown
// table. It needs Linux, because everything runs with no network but loopback. To set it up:
//   python3 -m venv conformance/boto3/.venv && conformance/boto3/.venv/bin/pip install -r conformance/boto3/requirements.txt
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { temporary } from "../../bench/support/measure.mjs";
import { ONLY_LOOPBACK } from "../isolated.mjs";

if (process.argv[2] !== "isolated") {
  const env = { HOME: temporary(""), PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  const command = [...ONLY_LOOPBACK, process.execPath, import.meta.filename];
  process.exit(spawnSync("unshare", [...command, "isolated"], { env, stdio: "inherit" }).status ?? 1);
}

const { gate, record, serve } = await import("../../dist/lib/index.js");
const agent = (words) =>
  `"${join(import.meta.dirname, ".venv/bin/python")}" "${join(import.meta.dirname, "agent.py")}" ${words}`;
const FINDINGS = { sound: "", serial: "ran-serially", split: "split-history", unsigned: "altered-call" };

function row(cells, isRight) {
  console.log(`| ${[...cells, isRight ? "yes" : "**no**"].join(" | ")} |`);
  if (!isRight) process.exitCode = 1;
}

console.log("| Agent | Result | Findings | As expected |\n| --- | --- | --- | --- |");
for (const form of ["plain", "stream"]) {
  for (const [fault, finding] of Object.entries(FINDINGS)) {
    const { verdict, results } = await gate({ scenarios: ["order"], agent: agent(`${form} ${fault}`) });
    const kinds = results.at(-1).findings.map(({ kind }) => kind);
    row(
      [`${form}, ${fault}`, verdict, kinds.join(", ") || "none"],
      finding ? verdict === "regressed" && kinds.includes(finding) : verdict === "passed" && !kinds.length,
    );
  }
}

// The mock stands in for the real API. abreast passes a request on only if it can make botocore's signature itself.
const api = await serve("order");
const task = Object.entries(api.env).filter(([name]) => name.startsWith("ABREAST_"));
const account = {
  AWS_ACCESS_KEY_ID: "bench-id",
  AWS_SECRET_ACCESS_KEY: "bench-secret",
  AWS_DEFAULT_REGION: "eu-west-1",
};
Object.assign(process.env, Object.fromEntries(task), account, { ABREAST_MODEL: "eu.amazon.nova-pro-v1:0" });
const { totals, stopped } = await record({ agent: agent("stream"), baseUrl: api.url });
row(["signed, recorded", stopped ?? `${totals.toolCalls} calls`, "none"], !stopped && totals.toolCalls === 5);
await api.close();
