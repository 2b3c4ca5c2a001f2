import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { possibleSecretsOf, secretsOf } from "../../../src/measure/mcp/credentials.js";
import { requestFor, shellWords } from "../../../src/measure/mcp/target.js";
import { madeUpInputs } from "../../../src/measure/mcp/tools.js";
import { schemaProblem } from "../../../src/scenario/inputs.js";

describe("made-up inputs", () => {
  const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });

  it("differ in their text, and keep what sets the work", () => {
    const schema = object({ url: { type: "string", format: "uri" }, seconds: { type: "number" } });
    const inputs = madeUpInputs(schema);
    expect(new Set(inputs.map(({ url }) => url)).size).toBeGreaterThan(30);
    expect(new Set(inputs.map(({ seconds }) => seconds)).size).toBe(1);
    expect(inputs.filter((input) => schemaProblem(input, schema))).toEqual([]);
  });

  it("are as many as the schema allows", () => {
    expect(madeUpInputs(object({}))).toEqual([{}]);
    const inputs = madeUpInputs(object({ id: { type: "integer", minimum: 1, maximum: 3 } }));
    expect(inputs.map(({ id }) => id).sort()).toEqual([1, 2, 3]);
  });
});

it("splits a quoted command line back into its words, and leaves the rest to a shell", () => {
  const property = fc.property(fc.array(fc.stringMatching(/^[ -&(-~]*$/)), (words) => {
    expect(shellWords(words.map((word) => `'${word}'`).join(" "))).toEqual(words);
  });
  fc.assert(property, { seed: 1 });
  for (const line of ["a | b", "a $HOME", 'a "$HOME"', "a 'b", "cd x && y", "a ~/b"])
    expect(shellWords(line)).toBeNull();
});

it("redacts one cookie, a token without its scheme, and a key in a URL's path", () => {
  const headers = { Cookie: "sid=cookie-value; theme=dark", Authorization: "Token token-value" };
  const target = { url: "http://localhost/s/0123456789abcdef/mcp", headers };
  expect(secretsOf(target, possibleSecretsOf(target)).redact("cookie-value token-value /s/0123456789abcdef/mcp")).toBe(
    "[redacted] [redacted] /s/[redacted]/mcp",
  );
});

it("varies an optional search text if nothing else can vary, but not a cursor", () => {
  const count = (name) => madeUpInputs({ type: "object", properties: { [name]: { type: "string" } } }).length;
  expect([count("query") > 8, count("cursor")]).toEqual([true, 1]);
});

it("moves a URL's login to a header, even if it has a bare percent sign", () => {
  const { url, headers } = requestFor({ url: "http://ada:5%off%21@localhost/mcp", headers: {} });
  expect([url.href, headers.get("authorization")]).toEqual(["http://localhost/mcp", `Basic ${btoa("ada:5%off!")}`]);
});
