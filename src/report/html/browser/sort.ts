/** Parses the first number in a cell such as "$0.02" or "10.8 s". Times are in ms, and an unknown value is NaN. */
function numberIn(text: string): number {
  const [, digits, unit] = text.replaceAll(",", "").match(/(-?\d+(?:\.\d+)?) ?([a-z]*)/) ?? [];
  return Number(digits) * (unit === "s" ? 1000 : 1);
}

const words = new Intl.Collator("en", { numeric: true });

/** Turns each heading into a button that sorts by its column, up and then down. Unknown values stay last. */
export function makeSortable(table: HTMLTableElement): void {
  const heads = [...table.querySelectorAll("th")];
  const rows = [...(table.tBodies[0]?.rows ?? [])];
  for (const [column, head] of heads.entries()) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: head.textContent });
    head.replaceChildren(button);
    button.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const compare = (a: string, b: string): number => {
        if (head.classList.contains("text")) return sign * words.compare(a, b);
        const [x, y] = [numberIn(a), numberIn(b)];
        return +Number.isNaN(x) - +Number.isNaN(y) || sign * (x - y) || 0;
      };
      const textOf = (row: HTMLTableRowElement): string => row.cells[column]?.textContent ?? "";
      table.tBodies[0]?.append(...rows.toSorted((a, b) => compare(textOf(a), textOf(b))));
    });
  }
}
