import { type Api, WIRES } from "../api/index.js";
import { InputCounter, partTokens } from "../api/tokens.js";
import { partsIn, partsOf } from "../api/turns.js";
import { plainUsage } from "../api/usage.js";
import type { ApiRequest, MockReply, Part, ScriptText } from "../api/wire.js";
import type { KeyCall } from "../scenario/answer-key.js";
import { Progress } from "../scenario/progress.js";
import { resolveName } from "../scenario/tool-names.js";
import type { MockCall } from "./calls.js";
import { dueCalls, type Position } from "./position.js";
import { reportsFailure } from "./traced-call.js";

/** The mock's side of programmatic calls: it writes a script, and then plays the provider that runs it. */

/** What takes time in a response. */
export interface ScriptWork {
  resumes: boolean;
  isSampled: boolean;
  /** The number of calls in a script that it writes. */
  writtenCalls: number;
}

type Reply = Omit<MockReply, "calls"> & { calls: MockCall[] };

const canFollow = ({ expected }: KeyCall): boolean => !expected.needs_model && !expected.final;

/** The calls of a new script, in the groups that it awaits together. */
function plannedGroups(position: Position, first: KeyCall[]): KeyCall[][] {
  const progress = new Progress(position.script.key, position.progress);
  const groups: KeyCall[][] = [];
  for (let group = first; group.length; group = dueCalls({ ...position, progress }).filter(canFollow)) {
    groups.push(group);
    for (const call of group) progress.settle(call, true);
  }
  return groups;
}

/** Nothing runs this code. It gives the script a likely number of tokens. */
function codeOf(groups: KeyCall[][], isPython: boolean): string {
  const lines = groups.map((group, index) => {
    const calls = group.map(({ tool, sample }) => `${isPython ? "" : "tools."}${tool.name}(${JSON.stringify(sample)})`);
    return isPython
      ? `results${index} = await asyncio.gather(${calls.join(", ")})`
      : `const results${index} = await Promise.all([${calls.join(", ")}]);`;
  });
  return [...lines, `${isPython ? "print" : "text"}(results${groups.length - 1})`].join("\n");
}

/** A script prints its failures, and the results that it did not only pass on to another of its calls. */
function outputOf(id: string, { script: { key } }: Position, parts: Part[]): { text: string; hasFailure: boolean } {
  const results = new Map(partsOf(parts, "result").map((result) => [result.id, result]));
  const made = partsOf(parts, "call")
    .filter(({ script }) => script === id)
    .map(({ id, name, input }) => ({
      result: results.get(id),
      call: key.candidates(resolveName(key.tools, name), input)[0],
    }));
  const passedOn = new Set(made.flatMap(({ call }) => call?.needs ?? []));
  const printed = made.filter(({ call }) => !call || !passedOn.has(call)).map(({ result }) => result?.content);
  const hasFailure = made.some(
    ({ result, call }) => !result || (reportsFailure(result, call) && !call?.expected.may_fail),
  );
  return { text: printed.join("\n"), hasFailure };
}

/** Changes a reply with direct calls into the one that a provider gives when tools are called from scripts. */
export function inScripts(
  direct: Reply,
  position: Position,
  request: ApiRequest,
): Partial<Reply> & { scriptWork?: ScriptWork } {
  const parts = partsIn(request.turns);
  const last = partsOf(parts, "other").findLast((part) => part.script)?.script;
  const madeBy = (script: string, calls: MockCall[]): MockCall[] => calls.map((call) => ({ ...call, script }));
  const scriptable = direct.calls.filter(
    ({ tool, expected }) => tool?.isScriptable && expected && !expected.expected.final,
  );
  const scripts: ScriptText[] = [];
  if (last && !last.isOutput) {
    const { text, hasFailure } = outputOf(last.id, position, parts);
    const next = hasFailure ? [] : scriptable.filter(({ expected }) => expected && canFollow(expected));
    const scriptWork = { resumes: true, isSampled: false, writtenCalls: 0 };
    if (next.length)
      return { scripts, calls: madeBy(last.id, next), thinking: null, usage: plainUsage(0, 0), scriptWork };
    scripts.push({ id: last.id, text, isOutput: true });
  }
  const resumes = scripts.length > 0;
  if (direct.isTruncated || (!resumes && !scriptable.length)) return {};
  const input = new InputCounter(request).add(
    scripts.map((script) => ({ role: "assistant", parts: [{ type: "other", script }] })),
  );
  // A thinking block would follow the script's output, and the mock writes it only at the start.
  const thinking = resumes ? null : direct.thinking;
  if (!scriptable.length)
    return {
      scripts,
      thinking,
      usage: input.usage(direct.usage.outputTokens),
      scriptWork: { resumes, isSampled: true, writtenCalls: 0 },
    };
  const { isPython = false, idPrefix = "call" } = WIRES[request.api as Api].mock.scripts ?? {};
  const groups = plannedGroups(
    position,
    scriptable.flatMap(({ expected }) => expected ?? []),
  );
  const script = { id: `${idPrefix}_${direct.serial}_script`, text: codeOf(groups, isPython) };
  return {
    scripts: [...scripts, script],
    calls: madeBy(script.id, scriptable),
    thinking,
    usage: input.usage(partTokens({ type: "other", script }, request)),
    scriptWork: { resumes, isSampled: true, writtenCalls: groups.flat().length },
  };
}
