import { isInSource } from "./frameworks.ts";
import {
  EAGER,
  kindsOf,
  rowsOf,
  type ScenarioName,
  SUBJECTS,
  shortcutsOf,
  TIMED_SCENARIOS,
  wallMsOf,
} from "./measure.ts";
import { code, seconds } from "./tables.ts";

export interface Check {
  isMet: boolean;
  text: string;
}

function noneOf(problems: string[], claim: string): Check {
  return { isMet: !problems.length, text: problems.length ? `${claim}: ${problems.join("; ")}.` : `${claim}.` };
}

function ownLoopsAreSound(): Check {
  const own = SUBJECTS.filter(({ framework }) => !framework);
  const problems = own.flatMap((subject) => [...kindsOf(subject)].map((kind) => `${subject.name} has ${kind}`));
  return noneOf(problems, "abreast's loops have no findings");
}

function findingsAreConfirmed(): Check {
  const problems = SUBJECTS.flatMap((subject) => {
    const { name, framework } = subject;
    if (!framework) return [];
    const confirmed = framework.causes.flatMap((cause): string[] => (isInSource(framework, cause) ? cause.kinds : []));
    return [...kindsOf(subject)].filter((kind) => !confirmed.includes(kind)).map((kind) => `not ${kind} in ${name}`);
  });
  return noneOf(problems, "Every finding has its cause in the framework's source");
}

function trialsAreCorrect(): Check {
  const problems = SUBJECTS.flatMap((subject) =>
    rowsOf(subject)
      .filter(({ findings }) => !findings.some(({ kind }) => kind === "lost-siblings"))
      .filter(({ failed, correct }) => failed || correct !== 1)
      .map(
        ({ scenario, failures }) =>
          `${subject.name} on ${scenario} (${failures[0]?.message.replace(/\s+/g, " ") ?? "wrong calls"})`,
      ),
  );
  return noneOf([...new Set(problems)], "Every trial without `lost-siblings` ended with the right calls made");
}

/** A faster framework is always reported, and fails the check if it took no shortcut. */
function eagerKeepsUp(scenario: ScenarioName): Check {
  const eagerMs = wallMsOf(EAGER, scenario) ?? Number.POSITIVE_INFINITY;
  const rivals = SUBJECTS.flatMap((subject) => {
    const wallMs = subject.framework ? wallMsOf(subject, scenario) : null;
    return wallMs === null ? [] : { name: subject.name, wallMs, shortcuts: shortcutsOf(subject, scenario) };
  }).sort((a, b) => a.wallMs - b.wallMs);
  const [best] = rivals;
  if (!best) return { isMet: false, text: `No framework finished ${code(scenario)}.` };
  const sound = rivals.find(({ shortcuts }) => !shortcuts.length);
  const rival = ({ name, wallMs }: typeof best): string => `${seconds(wallMs)} s (${name})`;
  const opening = `On ${code(scenario)}, \`eager\` takes ${seconds(eagerMs)} s`;
  if (eagerMs <= best.wallMs) return { isMet: true, text: `${opening}, and the best framework ${rival(best)}.` };
  const slower = `${opening}, which is **slower** than the best framework's ${rival(best)}.`;
  if (best === sound) return { isMet: false, text: slower };
  const fairly = sound ? `The best without it takes ${rival(sound)}.` : "No framework is safe there.";
  return {
    isMet: eagerMs <= (sound?.wallMs ?? eagerMs),
    text: `${slower} That one has ${best.shortcuts.map(code).join(" and ")}. ${fairly}`,
  };
}

export function checks(): Check[] {
  return [ownLoopsAreSound(), findingsAreConfirmed(), trialsAreCorrect(), ...TIMED_SCENARIOS.map(eagerKeepsUp)];
}
