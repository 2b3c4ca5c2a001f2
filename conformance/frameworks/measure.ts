import { join } from "node:path";
import { isolated } from "../isolated.mjs";
import type { CheckSummary, Summary } from "./abreast.mjs";
import type { Framework } from "./framework.ts";
import { CLIENT_MODULES, commandOf, sourceOf, versionOf } from "./installed.ts";

export interface Score {
  framework: Framework;
  version: string;
  /** The required and advised probes that it fails. */
  failed: string[];
  failedWithFix?: string[];
  /** With the fix, its time on `order` over that of the built-in `parallel`. */
  orderRatio?: number;
}

const ORDERING = [
  "reads-overlap",
  "eight-reads",
  "wide-batch",
  "no-waiting",
  "limit",
  "writes-in-order",
  "run-once",
  "failed-write",
];
const MAX_ORDER_RATIO = 1.02;

function abreast<Result>({ model }: Framework, ...args: string[]): Promise<Result> {
  const modelFlag = model ? ["--model", model] : [];
  return isolated([...args, ...modelFlag], join(CLIENT_MODULES, ".bin"), { MASTRA_TELEMETRY_DISABLED: "1" });
}

async function failedProbes(framework: Framework, agent: string): Promise<string[]> {
  // A coding agent has a limit of its own, and is told no other.
  const limit = framework.fix ? ["--max-concurrency", "8"] : [];
  const { checks } = await abreast<CheckSummary>(
    framework,
    "check",
    // The Python agents define their tools in code, so abreast cannot know that those only call it.
    "--allow-writes",
    "--agent",
    agent,
    "--agent-timeout",
    "60s",
    ...limit,
  );
  const unrun = checks.find(({ name, status }) => name === "writes-in-order" && status === "skipped");
  if (unrun) throw new Error(`${framework.id} skipped ${unrun.name}: ${unrun.reason}`);
  return checks.flatMap(({ name, group, status }) => (status === "failed" && group !== "portable" ? name : []));
}

async function orderRatio(framework: Framework, agent: string): Promise<number> {
  const medianMs = async (...args: string[]): Promise<number> => {
    const {
      results: [row],
    } = await abreast<Summary>(framework, "run", "order", "--clock", "real", "--trials", "3", ...args);
    if (!row?.wallMs || row.failures.length || row.findings.length)
      throw new Error(`${framework.id} is not sound on order: ${JSON.stringify([row?.failures, row?.findings])}`);
    return row.wallMs.p50;
  };
  const [own, builtIn] = await Promise.all([
    medianMs("--strategy", "agent", "--agent", agent),
    medianMs("--strategy", "parallel"),
  ]);
  return own / builtIn;
}

export async function measure(framework: Framework): Promise<Score> {
  const agent = commandOf(framework);
  const fixed = `${agent} --fixed`;
  return {
    framework,
    version: versionOf(framework),
    failed: await failedProbes(framework, agent),
    failedWithFix: framework.fix ? await failedProbes(framework, fixed) : undefined,
    // The Python agents define the tools of `check` as functions, as their users would, so they cannot run `order`.
    orderRatio: framework.language === "JavaScript" ? await orderRatio(framework, fixed) : undefined,
  };
}

export const isSlow = (orderRatio = 0): boolean => orderRatio > MAX_ORDER_RATIO;

/** What keeps a row from being published. */
export function doubtsAbout({ framework, failed, failedWithFix = [] }: Score): string[] {
  const { causes, id } = framework;
  const unexplained = [...new Set([...failed, ...failedWithFix])].filter(
    (probe) => !causes.some(({ probes }) => probes.includes(probe)),
  );
  const stale = causes.filter(({ file, code }) => file && code && !sourceOf(framework, file).includes(code));
  return [
    ...unexplained.map((probe) => `${id} fails ${probe}, and no cause is listed. Find it in the framework's source.`),
    ...stale.map(({ file }) => `${id} no longer has the cited code in ${file}. Read it again.`),
  ];
}

export function missedTargets({ framework, failedWithFix = [], orderRatio }: Score): string[] {
  const unmended = framework.language === "JavaScript" ? failedWithFix.filter((probe) => ORDERING.includes(probe)) : [];
  return [
    ...unmended.map((probe) => `${framework.id} fails ${probe} with scheduleTools.`),
    ...(isSlow(orderRatio)
      ? [`${framework.id} takes over ${MAX_ORDER_RATIO} times as long as parallel on order.`]
      : []),
  ];
}
