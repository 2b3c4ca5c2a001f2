import { toolsOnOffer } from "../../api/tools-on-offer.js";
import { partsOf } from "../../api/turns.js";
import { InputError } from "../../base/errors.js";
import { listOf, plural } from "../../base/format.js";
import { isGenerated, likeness, wordsOf } from "../../mock/fresh-values.js";
import { describeMismatch, mismatchIn } from "../../mock/position.js";
import type { RecordedRequest } from "../../observe/conversation.js";
import type { Exchange } from "../../observe/recorder.js";
import { AnswerKey } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import { isSideScript, type Script, scriptsOf } from "../../scenario/scripts.js";
import { resolveName } from "../../scenario/tool-names.js";
import { hasFaults, type Trace } from "../../trace/trace.js";
import type { RunContext } from "../trials.js";

export class NoToolsOffered extends InputError {
  /** `offered` is a sentence on the tools that the agent offered instead. */
  constructor(
    { name, tools }: Scenario,
    readonly offered: string,
  ) {
    const wanted = tools.map((tool) => tool.name);
    super(
      `The agent offered the model none of the tools of the scenario ${name} (${listOf(wanted, 20)}). ${offered}\n` +
        'To make a scenario from your own app, run "abreast record --agent COMMAND --out app.yaml". Then name that file. ' +
        "To give an MCP client this scenario's tools, pass it the file that ABREAST_MCP_CONFIG names.",
    );
  }
}

const hasMain = (latest: RecordedRequest[]): boolean =>
  latest.some(({ conversation }) => conversation.info.role === "main");

function unplayedScripts(scenario: Scenario, latest: RecordedRequest[]): Script[] {
  const played = new Set(latest.map(({ position }) => position?.script));
  return scenario.conversations ? scriptsOf(scenario).filter((script) => !played.has(script)) : [];
}

/** Says which of the listed conversations with calls the agent left out, or left early. */
function missingPart(scenario: Scenario, latest: RecordedRequest[]): string | undefined {
  const names = unplayedScripts(scenario, latest).flatMap((script) => (isSideScript(script) ? [] : `"${script.name}"`));
  if (names.length)
    return `The agent never began the ${names.length > 1 ? "conversations" : "conversation"} ${listOf(names)}.`;
  for (const { position } of latest) {
    if (!position || isSideScript(position.script) || position.turn + 1 >= position.script.turns.length) continue;
    const what = `the agent stopped after ${position.turn + 1} of ${plural(position.script.turns.length, "user turn")}`;
    return mismatchIn(position.script, what).message;
  }
  return undefined;
}

/** Checks that a scenario is the right one for the agent. `latest` is always the last request of each conversation. */
export class Fit {
  /** How the agent left the scenario's conversations, if it did. */
  mismatch: string | undefined;
  /** The endpoints that the agent called, and that the mock does not have. */
  readonly unanswered = new Set<string>();
  /** The tools of the requests that offered none of the scenario's. */
  private readonly otherTools = new Set<string>();
  private readonly newTools = new Set<string>();
  /** The conversations whose system prompt has changed in more than its ids and dates. */
  private readonly newPrompts = new Set<string>();
  private hasCheckedPrompt = false;

  constructor(
    private readonly scenario: Scenario,
    private readonly context: RunContext,
  ) {}

  /** What the app has that its recording lacks. */
  unrecorded(): Trace["unrecorded"] {
    const [tools, prompts] = [[...this.newTools].sort(), [...this.newPrompts].sort()];
    return tools.length || prompts.length ? { tools, prompts } : undefined;
  }

  private noteChanges({ recorded: { position }, request, parent }: Exchange): void {
    const { tools } = AnswerKey.of(this.scenario);
    for (const { name, isSearch } of toolsOnOffer(request))
      if (!isSearch && !tools.has(resolveName(tools, name))) this.newTools.add(name);
    if (parent || !position?.script.name) return;
    const [before, now] = [position.script.scenario.system ?? "", request.system].map(
      (text) => new Set(wordsOf(text).filter((word) => !isGenerated(word))),
    );
    if (before && now && !position.script.scenario.system?.includes("…") && likeness(before, now) < 1)
      this.newPrompts.add(position.script.name);
  }

  noteRequest(exchange: Exchange): void {
    const { recorded, request } = exchange;
    if (this.scenario.recorded && this.context.header.source !== "live") this.noteChanges(exchange);
    if (recorded.conversation.info.role !== "side") return;
    for (const { name } of toolsOnOffer(request)) this.otherTools.add(name);
  }

  /** The error to stop with, if a live run compares system prompts and the agent has not sent this one. */
  ignoredPrompt({ recorded: { conversation }, request }: Exchange): InputError | undefined {
    const { name, system = "" } = this.scenario;
    const { source, setups } = this.context.header;
    if (source !== "live" || this.hasCheckedPrompt || conversation.info.role !== "main") return undefined;
    this.hasCheckedPrompt = true;
    const isCompared = setups.some(({ scenario }) => scenario.name === name && (scenario.system ?? "") !== system);
    const texts = request.turns.flatMap(({ parts }) => partsOf(parts, "text").map(({ text }) => text));
    if (!isCompared || [request.system, ...texts].some((text) => text.includes(system))) return undefined;
    return new InputError(
      `The variants of ${name} have different system prompts, but the agent did not send the one in ABREAST_SYSTEM. Have it send that, or choose one variant with --variant.`,
    );
  }

  isComplete(latest: RecordedRequest[]): boolean {
    return hasMain(latest) && !missingPart(this.scenario, latest);
  }

  /** Throws if an agent that has ended does not fit. */
  check(trace: Trace, latest: RecordedRequest[]): void {
    const { scenario, otherTools } = this;
    const { header, secrets, notify } = this.context;
    if (scenario.recorded && this.unanswered.size) {
      const text = secrets.redact(`The agent sent ${listOf([...this.unanswered])}, which the mock cannot answer.`);
      const advice = "Have the app send that request elsewhere, or skip it, while it is gated.";
      if (trace.failure && !hasFaults(trace)) throw new InputError(`${text} Then it failed. ${advice}`);
      notify(`${text} It went on without an answer.`);
    }
    // A live model decides for itself which sub-agents to start.
    const didToolFail = scenario.recorded && latest.some(({ position }) => position?.progress.firstFailure());
    const mustBeComplete = !trace.failure && !hasFaults(trace) && !didToolFail && header.source !== "live";
    const difference = this.mismatch ?? (mustBeComplete ? missingPart(scenario, latest) : undefined);
    if (difference) throw new InputError(secrets.redact(describeMismatch(scenario, difference)));
    if (trace.requests.length && !hasMain(latest) && (otherTools.size || !trace.failure)) {
      const offered = otherTools.size ? `It offered ${listOf([...otherTools], 40)}.` : "It offered no tool at all.";
      throw new NoToolsOffered(scenario, offered);
    }
    const unplayed = mustBeComplete ? unplayedScripts(scenario, latest).map(({ name }) => `"${name}"`) : [];
    if (unplayed.length)
      notify(`The agent left out ${listOf(unplayed)} of ${scenario.name}. No tool call depends on that.`);
  }
}
