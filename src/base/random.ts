import { hash } from "node:crypto";

export const DEFAULT_SEED = 1;

/** Reads 48 bits from a text that has one byte in each character. */
function unitAt(bytes: string, start: number): number {
  let bits = 0;
  for (let index = start; index < start + 6; index++) bits = bits * 256 + bytes.charCodeAt(index);
  return (bits + 0.5) / 2 ** 48;
}

/**
 * Returns two independent numbers in (0, 1) that depend only on the label. With a stateful generator, an arm would get
 * different numbers when it made its calls in another order. The arms of a trial use the same labels.
 */
export function draw(label: string): readonly [number, number] {
  const bytes = hash("sha1", label, "binary");
  return [unitAt(bytes, 0), unitAt(bytes, 6)];
}

export function happens(share: number, label: string): boolean {
  return share >= 1 || (share > 0 && draw(label)[0] < share);
}
