import type { Part, PartOf, Turn } from "./wire.js";

/** Finds the parts and the text in a history, whichever API it came from. */

export function partsOf<Type extends Part["type"]>(parts: readonly Part[], type: Type): PartOf<Type>[] {
  return parts.filter((part): part is PartOf<Type> => part.type === type);
}

/** This is a plain loop, because `flatMap` was slow in profiles of the server. */
export function partsIn(turns: readonly Turn[]): Part[] {
  const parts: Part[] = [];
  for (const turn of turns) for (const part of turn.parts) parts.push(part);
  return parts;
}

/** Adds parts to the last turn if it has the same role, for formats in which one turn is several entries. */
export function addToTurn(turns: Turn[], role: Turn["role"], parts: Part[]): void {
  const last = turns.at(-1);
  if (last?.role === role) last.parts.push(...parts);
  else turns.push({ role, parts });
}

export function textIn(turns: readonly Turn[], role: Turn["role"]): string {
  const texts = partsOf(partsIn(turns.filter((turn) => turn.role === role)), "text");
  return texts.map(({ text }) => text).join("\n\n");
}

/** The text of the latest user turn that has any. */
export function lastUserText(turns: readonly Turn[]): string {
  const turn = turns.findLast(({ role, parts }) => role === "user" && parts.some(({ type }) => type === "text"));
  return turn ? textIn([turn], "user") : "";
}

/** The text of each turn, and of each result in it. */
export function textsSent(turns: readonly Turn[]): string[] {
  const texts = turns.flatMap(({ role, parts }) => [
    textIn([{ role, parts }], role),
    ...partsOf(parts, "result").map(({ content }) => content),
  ]);
  return texts.filter(Boolean);
}
