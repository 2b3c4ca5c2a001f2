import { getOrAdd } from "../base/lists.js";
import { AnswerKey, completeCalls, completeConversations, turnsOf } from "./answer-key.js";
import type { ListedConversation, Scenario, UserTurn } from "./schema.js";

/** What the mock says in one conversation, and the answer key that the conversation is scored against. */
export interface Script {
  /** It is unset for a scenario that lists no conversations. That script fits any number of conversations and turns. */
  name?: string;
  /** The scenario with this conversation's model, system prompt, first prompt, tools and calls. */
  scenario: Scenario;
  key: AnswerKey;
  turns: UserTurn[];
  context?: string[];
  /** For each call of the key, the index of its user turn. */
  turnOfCall: number[];
}

function listedScript(whole: Scenario, conversation: ListedConversation): Script {
  const turns = turnsOf(conversation);
  const inTurns = completeCalls(turns.map(({ calls = [] }) => calls));
  const calls = inTurns.flat();
  const used = new Set([...(conversation.tools ?? []), ...calls.map(({ tool }) => tool)]);
  const scenario: Scenario = {
    ...whole,
    conversations: undefined,
    model: conversation.model ?? whole.model,
    system: conversation.system,
    prompt: turns[0]?.prompt ?? "",
    tools: whole.tools.filter(({ name }) => used.has(name)),
    calls,
  };
  const turnOfCall = inTurns.flatMap((inTurn, turn) => inTurn.map(() => turn));
  return {
    name: conversation.name,
    scenario,
    key: AnswerKey.of(scenario),
    turns,
    context: conversation.context,
    turnOfCall,
  };
}

const built = new WeakMap<Scenario, Map<string | undefined, Script>>();

function scriptsByName(scenario: Scenario): Map<string | undefined, Script> {
  return getOrAdd(built, scenario, () => {
    const listed = completeConversations(scenario.conversations).map((each) => listedScript(scenario, each));
    const plain: Script = { scenario, key: AnswerKey.of(scenario), turns: [scenario], turnOfCall: [] };
    return new Map([[undefined, plain], ...listed.map((script) => [script.name, script] as const)]);
  });
}

/** The script of the listed conversation with that name, or else the scenario's own. */
export function scriptOf(scenario: Scenario, name?: string): Script {
  const scripts = scriptsByName(scenario);
  return scripts.get(name) ?? (scripts.get(undefined) as Script);
}

/** The scripts that the mock plays for an agent. */
export function scriptsOf(scenario: Scenario): Script[] {
  const scripts = [...scriptsByName(scenario).values()];
  return scenario.conversations ? scripts.slice(1) : scripts;
}

/** Whether a listed conversation waits for no tool. A call that only carries a structured answer does not count. */
export function isSideScript({ key }: Script): boolean {
  return key.calls.every(({ expected }) => expected.final);
}
