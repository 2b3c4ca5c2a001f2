import { InputError } from "../../base/errors.js";
import { quote } from "../../base/format.js";

/** Each is a day such as "2026-12-01", a time such as "2026-12-01T09:30Z", or a `Date`. Without a zone it is local. */
export interface DateOptions {
  /** Leaves out the conversations that began before this. */
  since?: string | Date;
  /** Leaves out the conversations that began after this day, or at or after this time. */
  until?: string | Date;
  /** Compares the conversations that began before this with the rest. */
  split?: string | Date;
}

/** The same dates in milliseconds since the epoch. `until` is the first moment that is left out. */
export type Period = { [Key in keyof DateOptions]?: number };

const DATE = /^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;

const twoDigits = (value: number): string => String(value).padStart(2, "0");

/** The local day, as in "2026-12-01". */
export function dayOf(ms: number): string {
  const date = new Date(ms);
  return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}`;
}

/** The local day, and the local time unless that is midnight. */
export function momentOf(ms: number): string {
  return `${dayOf(ms)} ${new Date(ms).toTimeString().slice(0, 5)}`.replace(" 00:00", "");
}

function periodEnd(given: unknown, isEnd: boolean): number {
  if (given instanceof Date) return given.getTime();
  const [, year, month, day, time, zone = ""] = DATE.exec(String(given).trim().toUpperCase()) ?? [];
  const local = (days: number): Date => new Date(Number(year), Number(month) - 1, Number(day) + days);
  // JavaScript would take 30 February for a day in March.
  if (dayOf(local(0).getTime()) !== `${year}-${month}-${day}`) return Number.NaN;
  return time ? Date.parse(`${year}-${month}-${day}T${time}${zone}`) : local(Number(isEnd)).getTime();
}

export function periodOf(options: DateOptions): Period {
  const period: Period = {};
  for (const key of ["since", "split", "until"] as const) {
    const given = options[key];
    if (given === undefined) continue;
    const ms = periodEnd(given, key === "until");
    if (Number.isNaN(ms)) {
      throw new InputError(
        `--${key} is ${quote(String(given))}, which is not a date. Give a day such as 2026-12-01, or a time such as 2026-12-01T09:30 (local) or 2026-12-01T09:30Z.`,
      );
    }
    const [earlier, earlierMs = -Infinity] = Object.entries(period).at(-1) ?? [];
    if (ms <= earlierMs) {
      throw new InputError(
        `--${earlier} ${quote(options[earlier as keyof Period])} and --${key} ${quote(given)} leave no time between them. Give --${earlier} an earlier date.`,
      );
    }
    period[key] = ms;
  }
  return period;
}
