/** A time axis that is `width` characters long. */
export class TextAxis {
  constructor(
    private readonly width: number,
    private readonly longestMs: number,
  ) {}

  readonly column = (ms: number): number =>
    Math.min(this.width, Math.max(0, Math.round((ms / this.longestMs) * this.width)));

  /** Draws spans on one line. `glyphsOf` gives three characters: for the start, the middle and the end. */
  draw<Span extends { startMs: number; endMs: number }>(spans: Span[], glyphsOf: (span: Span) => string): string {
    const cells: string[] = Array(this.width + 1).fill(" ");
    for (const span of spans) {
      const [start = "", middle = "", end = ""] = glyphsOf(span);
      const width = Math.max(1, this.column(span.endMs) - this.column(span.startMs));
      const narrow = end.replace("┤", middle === "╌" ? "╎" : "│");
      cells.splice(
        this.column(span.startMs),
        width,
        ...(width === 1 ? narrow : start + middle.repeat(width - 2) + end),
      );
    }
    return cells.join("").trimEnd();
  }
}
