import type { VNode } from "preact";
import { formatShare } from "../../base/format.js";
import type { PanelArm } from "../panels.js";
import { shown, tableOf, timeFormat } from "../tables.js";
import { TableView } from "./table.js";
import { IDEAL_MEANING } from "./terms.js";

/** Compares the arms that have an ideal with it. */
export function IdealTable({ arms }: { arms: PanelArm[] }): VNode | null {
  const compared = arms.filter(({ row }) => row.idealMessage);
  if (!compared.length) return null;
  const time = timeFormat(compared.map(({ row }) => row));
  const table = tableOf(compared, [
    ["against the ideal", ({ label }) => label, "text"],
    ["ideal time", ({ row }) => shown(row.idealMs, time)],
    ["efficiency", ({ row }) => shown(row.efficiency, formatShare)],
  ]);
  return (
    <>
      <TableView name="Against the ideal" table={table} />
      {compared
        .filter(({ row }) => row.efficiency !== 1)
        .map(({ label, row }) => (
          <p>
            {compared.length > 1 && <b>{label}: </b>}
            {row.idealMessage}
          </p>
        ))}
      <p class="caption">{IDEAL_MEANING} Efficiency is that time as a share of the time taken.</p>
    </>
  );
}
