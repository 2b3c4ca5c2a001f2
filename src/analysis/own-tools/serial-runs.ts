import { ONE_AT_A_TIME, type Pacing } from "../../mock/pacing.js";
import type { Scenario } from "../../scenario/schema.js";
import { REFERENCE } from "../../trace/strategies.js";
import { hasFaults, type Trace } from "../../trace/trace.js";
import { analyseTrial } from "../trial.js";
import { ranOwnToolsInBatch, type SerialPlan, SoloTimes } from "./solo-times.js";
import { waitsIn } from "./timed-waits.js";

/** Under a step limit, each run times only a few calls. Runs make real writes, so there is an end to them. */
const MAX_FURTHER_RUNS = 16;

type RunPaced = (pacing: Pacing) => Promise<Trace>;

/** Why a serial run says nothing about an agent whose ordinary run went better. */
function whyLeftOut(serial: Trace, agent: Trace, scenario: Scenario): Trace["serialLeftOut"] {
  if (agent.failure) return undefined;
  if (serial.failure) return "failed";
  const signs: ((trace: Trace) => number | boolean)[] = [
    (trace) => waitsIn(trace).filter(({ isInterrupted }) => isInterrupted).length,
    hasFaults,
    (trace) => Boolean(analyseTrial(trace, REFERENCE, scenario).mistake),
  ];
  return signs.some((sign) => sign(serial) > sign(agent)) ? "cut short" : undefined;
}

/** Decides which serial runs the trials of one set-up need, makes them, and shares their times among the trials. */
export class SerialRuns {
  private readonly times: SoloTimes;
  /** An interval over trials would miss the error of solo times that all the trials share. */
  private readonly needsFreshTimes: boolean;
  private timedTrials = 0;
  private furtherRuns = 0;

  constructor(
    private readonly scenario: Scenario,
    hasBaseline = false,
  ) {
    this.needsFreshTimes = Boolean(hasBaseline || scenario.gate?.overlap || scenario.gate?.efficiency);
    this.times = new SoloTimes(scenario);
  }

  /** `needsWholeRun` asks for a serial run for this very trial. `canTime` allows runs that only time own tools. */
  async complete(
    ordinary: Trace,
    run: RunPaced,
    { needsWholeRun, canTime }: { needsWholeRun: boolean; canTime: boolean },
  ): Promise<{ agent: Trace; [REFERENCE]?: Trace }> {
    const { times } = this;
    const isTimed = canTime && ranOwnToolsInBatch(ordinary);
    const lacksTimes = isTimed && (this.needsFreshTimes || !this.timedTrials);
    const serial = needsWholeRun || lacksTimes ? await run(ONE_AT_A_TIME) : undefined;
    let agent = ordinary;
    if (isTimed) {
      const earlier = this.timedTrials++;
      const nextPlan = (): SerialPlan | undefined =>
        this.furtherRuns < MAX_FURTHER_RUNS ? times.plan(ordinary, earlier) : undefined;
      if (serial) times.learn(serial);
      for (let plan = nextPlan(); plan; plan = nextPlan()) {
        this.furtherRuns++;
        times.learn(await run(plan), plan);
      }
      agent = times.annotate(agent);
    }
    const serialLeftOut = serial && whyLeftOut(serial, ordinary, this.scenario);
    if (serialLeftOut) return { agent: { ...agent, serialLeftOut } };
    return serial ? { agent, [REFERENCE]: serial } : { agent };
  }
}
