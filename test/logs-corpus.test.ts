import { join } from "node:path";
import { expect, it } from "vitest";
import { abreast } from "./support/cli.js";
import { CORPUS, describeCorpus } from "./support/corpus.js";

describeCorpus("analyze on recorded traffic", (expected) => {
  it.each(Object.keys(expected))("gives the totals of %s", async (path) => {
    const { code, json } = await abreast("analyze", join(CORPUS, path), "--json");
    expect(json.totals).toStrictEqual(expected[path]);
    expect([code, json.source, json.skipped.count]).toEqual([0, "log", 0]);
  });
});
