import { CODING_AGENTS, type CodingAgent, codingAgentNamed, isMcpTool } from "../../api/coding-agents.js";
import { type FixableFault, frameworkFix } from "../../api/frameworks/fixes.js";
import { listOf } from "../../base/format.js";
import { present } from "../../base/lists.js";
import { hasFailed, type ToolCall, type Trace } from "../../trace/trace.js";
import { FINDING_KINDS, type Finding, type FindingKind, type PlacedFinding } from "./kinds.js";

/**
 * Fits a finding's advice to the agent. Nobody can change the loop of a coding agent, and a lock in an MCP server looks
 * just like a lock in the loop. The kind stays the same, so a gate still fails.
 */

type FittedFix = Pick<Finding, "layer" | "fix"> & { note?: string };

const CHECK = '"abreast check --mcp"';
const HINT = "readOnlyHint: true";
const NEED_HINT = listOf(CODING_AGENTS.flatMap(({ needsHint, name }) => (needsHint ? name : [])));
const sentences = (...parts: (string | false | undefined)[]): string => present(parts).join(" ");

/** Whose MCP server the calls went to: straight to abreast's, or to another one, which may pass them on. */
type Route = "abreast" | "other";

function routeOf(calls: ToolCall[], agent: CodingAgent | undefined): Route | undefined {
  const overMcp = calls.filter((call) => call.mcpClient || call.isMcp || isMcpTool(call));
  if (!overMcp.length) return undefined;
  const isDirect = ({ mcpClient }: ToolCall): boolean => (agent ? mcpClient === agent.id : mcpClient !== undefined);
  return overMcp.some(isDirect) ? "abreast" : "other";
}

function forReads(route: Route, agent: CodingAgent | undefined): FittedFix {
  const findLock = `Run ${CHECK} on the server, to see whether it holds a lock or blocks.`;
  if (route === "abreast") {
    return {
      layer: "loop",
      note: `abreast's MCP server marks these tools as reads and holds no lock, but it cannot tell the client from a gateway in between.`,
      fix: sentences(
        agent
          ? `Check that ${agent.readsSetting}.`
          : "Send the tools/call requests of all the reads before awaiting any, on one MCP session. If the client is not yours, look for its setting for parallel calls.",
        `If there is an MCP gateway, run ${CHECK} on it.`,
      ),
    };
  }
  if (!agent) {
    return {
      layer: "loop",
      note: "They are MCP tools, and abreast cannot tell whether the client or the server held them back.",
      fix: `${findLock} If it passes, give each read ${HINT}, which ${NEED_HINT} need. Otherwise the client must send all the reads before it awaits any.`,
    };
  }
  const { name, needsHint, readsSetting } = agent;
  return {
    layer: "tools",
    note: needsHint
      ? `By default ${name} overlaps the MCP tools that are marked as reads, so the server lacks that mark or holds calls back. abreast cannot tell which from here.`
      : `By default ${name} overlaps all MCP tools, so the server is the likely cause.`,
    fix: sentences(
      needsHint && `Give each read the annotation ${HINT} in the MCP server.`,
      findLock,
      `If it passes, check that ${readsSetting}.`,
    ),
  };
}

const SAFE_WRITES =
  'Have the MCP server queue its writes, and refuse one whose earlier step has not succeeded. In JavaScript, scheduleTools from "abreast/tools" does this for its handlers. Say in each write\'s description that it must be called alone.';

/** For a fault in the loop of a coding agent, where no setting helps. */
export function notYourLoop({ name }: CodingAgent): string {
  return `You cannot change this part of ${name}. Try another version, or report it to its makers.`;
}

export function codingAgentIn({ requests }: Pick<Trace, "requests">): CodingAgent | undefined {
  return codingAgentNamed(requests.find(({ codingAgent }) => codingAgent)?.codingAgent);
}

const FAULTS: Partial<Record<FindingKind, FixableFault>> = {
  "ran-serially": "serial",
  "partly-serial": "serial",
  "write-race": "race",
  "over-limit": "limit",
  "lost-siblings": "lost-siblings",
};

/** The code that mends a fault in the framework that sent these requests. */
export function codeFix(
  fault: FixableFault,
  { requests }: Pick<Trace, "requests">,
  limit?: number,
): string | undefined {
  const writes = requests.flatMap(({ calls }) => calls.flatMap(({ effect, name }) => (effect === "write" ? name : [])));
  return frameworkFix(requests[0]?.framework, fault, { writes: [...new Set(writes)], limit });
}

const INSIDE_TOOLS = {
  lock: "The loop is sound. Remove the lock or the single connection that these reads share, or take it only for writes.",
  blocking:
    "The loop cannot start the next call while one blocks. Use the async form of that call, or move it to a thread, as with asyncio.to_thread in Python.",
};

function fittedFixFor({ kind, limit, cause }: PlacedFinding, requests: Trace["requests"]): FittedFix {
  if (cause) return { layer: "tools", fix: INSIDE_TOOLS[cause] };
  const { layer, fix } = FINDING_KINDS[kind];
  const hasBatchedWrite = requests.some(
    ({ calls }) => calls.length > 1 && calls.some(({ effect }) => effect === "write"),
  );
  const fault = kind === "unsafe-overlap" && hasBatchedWrite ? "race" : FAULTS[kind];
  const usual = { layer, fix: sentences(fix, fault && codeFix(fault, { requests }, limit)) };
  if (layer !== "loop") return usual;
  const agent = codingAgentIn({ requests });
  const isAboutReads = FAULTS[kind] === "serial";
  const batched = requests.flatMap(({ calls }) => (calls.length > 1 ? calls : []));
  const calls = isAboutReads ? batched.filter(({ effect }) => effect === "read") : batched;
  const route = routeOf(calls, agent);
  const withFix = (...fix: (string | false | undefined)[]): FittedFix => ({ ...usual, fix: sentences(...fix) });

  if (route && isAboutReads) return forReads(route, agent);
  if (route && kind === "write-race") {
    if (!agent) return withFix(usual.fix, `If the client is not yours, change the server. ${SAFE_WRITES}`);
    if (calls.some((call) => call.effect === "write" && hasFailed(call))) return withFix(SAFE_WRITES);
    const hint = agent.needsHint && route === "other" && `Make sure that no write has ${HINT}.`;
    return withFix(hint, agent.writesSetting && `Check that ${agent.writesSetting}.`, SAFE_WRITES);
  }
  if (route && kind === "over-limit") {
    const queue = "Have the MCP server queue the calls beyond its limit.";
    return agent ? withFix(queue) : withFix(usual.fix, `If the client is not yours, change the server. ${queue}`);
  }
  if (agent && kind === "dead-time")
    return withFix(`Look for slow hooks or extensions in the settings of ${agent.name}, and for a slow MCP gateway.`);
  if (agent) return withFix(notYourLoop(agent));
  // An agent's own tools may be an MCP server's under their plain names.
  if (isAboutReads && calls.some(({ soloMs }) => soloMs !== undefined)) {
    const note = "abreast cannot tell a lock in the loop from one inside the tools.";
    return { ...withFix(usual.fix, `If the tools are on an MCP server, run ${CHECK} on it first.`), note };
  }
  return usual;
}

const KEEP_LOCK =
  'If the calls take turns to keep shared data right, leave them so, and give their tools the same "lock" in the scenario.';

/** The layer to fix and what to change there. `message` is the evidence, and what abreast knows of the cause. */
export function advised(
  finding: PlacedFinding,
  { requests }: Trace,
): Pick<Finding, "kind" | "layer" | "message" | "fix"> {
  const { kind, evidence, conversation } = finding;
  const { layer, fix, note } = fittedFixFor(
    finding,
    requests.filter((request) => request.conversation === conversation),
  );
  return {
    kind,
    layer,
    message: sentences(evidence, note),
    fix: sentences(fix, FAULTS[kind] === "serial" && KEEP_LOCK),
  };
}
