import { render } from "preact";
import type { Gallery } from "../gallery.js";
import { Explorer } from "./explorer.js";
import { makeSortable } from "./sort.js";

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

const explorer = document.getElementById("explorer");
if (explorer) {
  const gallery: Gallery = JSON.parse(document.getElementById("gallery")?.textContent ?? "");
  explorer.replaceChildren();
  render(<Explorer gallery={gallery} />, explorer);
}
for (const table of document.querySelectorAll<HTMLTableElement>("table[data-sortable]")) makeSortable(table);
addThemeSwitch();
unfoldForPrint();
