import fc from "fast-check";
import { expect, test } from "vitest";
import { clipMiddle, inputText } from "../../src/report/text.js";
import { output, transcript } from "../support/outputs.js";

const DEEP = "/home/someone/projects/a-large-repository/packages/billing-service/src/handlers/invoices".repeat(2);

test("a clipped text fits, keeps both ends, and has no half of a character", () => {
  fc.assert(
    fc.property(
      fc.string({ unit: "binary", maxLength: 80, size: "max" }),
      fc.integer({ min: 9, max: 60 }),
      (text, length) => {
        const [head, ...rest] = clipMiddle(text.replaceAll("…", ""), length).split("…");
        const clipped = [head, ...rest].join("…");
        expect(clipped.length).toBeLessThanOrEqual(length);
        expect(clipped.isWellFormed()).toBe(true);
        expect(text.replaceAll("…", "").startsWith(head) && text.replaceAll("…", "").endsWith(rest.join(""))).toBe(
          true,
        );
      },
    ),
    { seed: 19 },
  );
});

test("two inputs keep the word that tells them apart, wherever it is", () => {
  const words = fc.array(fc.stringMatching(/^[a-z]{1,12}$/), { maxLength: 40, size: "max" });
  fc.assert(
    fc.property(words, words, (before, after) => {
      const inputs = ["ONE", "TWO"].map((word) => ({ path: [...before, word, ...after].join("/") }));
      const clipped = inputs.map((input) => inputText(input, 180, inputs));
      expect(clipped).toEqual([expect.stringContaining("ONE"), expect.stringContaining("TWO")]);
      expect(clipped[0].length).toBeLessThanOrEqual(180);
    }),
    { seed: 19 },
  );
});

test("a long field does not crowd out the file name", () => {
  const edit = { old_string: "a ".repeat(5000), file_path: `${DEEP}/report.ts`, new_string: "b ".repeat(5000) };
  for (const length of [180, 300]) expect(inputText(edit, length)).toContain('/report.ts"');
});

test.for([".html", ".md"])("--text gives the file name at the end of a long path in %s", async (extension) => {
  const lines = JSON.parse(JSON.stringify(transcript()).replace(/"private-(\d)"/g, `"${DEEP}/report$1.ts"`));
  const { text } = await output(extension, "analyze", lines, "--text");
  for (const index of [0, 1, 2]) expect(text).toMatch(new RegExp(`Read [^\\n]{20,100}…[^\\n]*/report${index}.ts`));
});
