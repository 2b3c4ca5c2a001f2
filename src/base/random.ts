import { hash } from "node:crypto";

export const DEFAULT_SEED = 1;

/**
 * Returns two independent numbers in (0, 1) that depend only on the label. With a stateful generator, an arm would get
 * different numbers when it made its calls in another order.
 */
export function draw(label: string): [number, number] {
  const hex = hash("sha1", label);
  const unit = (start: number): number => (Number.parseInt(hex.slice(start, start + 12), 16) + 0.5) / 2 ** 48;
  return [unit(0), unit(12)];
}

export function happens(share: number, label: string): boolean {
  return share >= 1 || (share > 0 && draw(label)[0] < share);
}
