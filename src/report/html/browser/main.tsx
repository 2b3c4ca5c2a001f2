import { render } from "preact";
import type { Gallery } from "../gallery.js";
import { Explorer } from "./explorer.js";

/** This script adds the controls. The page is readable without it. */

function addThemeSwitch(): void {
  const root = document.documentElement;
  const button = Object.assign(document.createElement("button"), { type: "button", className: "theme" });
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const other = (): string =>
    (root.dataset.theme ?? (systemIsDark.matches ? "dark" : "light")) === "dark" ? "light" : "dark";
  const updateLabel = (): void => {
    button.textContent = other() === "dark" ? "Dark" : "Light";
    button.ariaLabel = `Switch to the ${other()} theme`;
  };
  button.addEventListener("click", () => {
    root.dataset.theme = other();
    updateLabel();
  });
  systemIsDark.addEventListener("change", updateLabel);
  updateLabel();
  document.querySelector(".masthead")?.append(button);
}

/** Opens collapsed sections during printing, since a reader cannot open them on paper. */
function unfoldForPrint(): void {
  addEventListener("beforeprint", () => {
    const folded = document.querySelectorAll<HTMLDetailsElement>("details:not([open])");
    for (const details of folded) details.open = true;
    const refold = (): void => {
      for (const details of folded) details.open = false;
    };
    addEventListener("afterprint", refold, { once: true });
  });
}

const collator = new Intl.Collator("en", { numeric: true });

/** Turns each heading into a button that sorts by its column, up and then down. Unknown values stay last. */
function makeSortable(table: HTMLTableElement): void {
  const heads = [...table.querySelectorAll("th")];
  const rows = [...(table.tBodies[0]?.rows ?? [])];
  for (const [column, head] of heads.entries()) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: head.textContent });
    head.replaceChildren(button);
    button.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const compare = (upper: HTMLTableRowElement, lower: HTMLTableRowElement): number => {
        const [a, b] = [upper.cells[column], lower.cells[column]];
        if (head.classList.contains("text")) return sign * collator.compare(a?.textContent ?? "", b?.textContent ?? "");
        const [x, y] = [Number(a?.dataset.value), Number(b?.dataset.value)];
        return +Number.isNaN(x) - +Number.isNaN(y) || sign * (x - y) || 0;
      };
      table.tBodies[0]?.append(...rows.toSorted(compare));
    });
  }
}

const explorer = document.getElementById("explorer");
if (explorer) {
  const gallery: Gallery = JSON.parse(document.getElementById("gallery")?.textContent ?? "");
  explorer.replaceChildren();
  render(<Explorer gallery={gallery} />, explorer);
}
for (const table of document.querySelectorAll<HTMLTableElement>("table[data-sortable]")) makeSortable(table);
addThemeSwitch();
unfoldForPrint();
