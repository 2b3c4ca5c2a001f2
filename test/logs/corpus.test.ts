import { join } from "node:path";
import { expect, it } from "vitest";
import { abreast, kindsOf } from "../support/cli.js";
import { CORPUS, describeCorpus, readCorpus } from "../support/corpus.js";
import { summaryOf } from "../support/logs.js";

describeCorpus("analyze on recorded traffic", (expected) => {
  it.each(Object.keys(expected))("gives the totals of %s, and no false finding", async (path) => {
    const { code, json } = await abreast("analyze", join(CORPUS, path), "--json");
    expect(json.totals).toStrictEqual(expected[path]);
    expect([code, json.source, json.skipped.count]).toEqual([0, "log", 0]);
    // These loops are sound, and three of the recordings turn parallel use off.
    expect(json.results.flatMap(kindsOf)).toEqual(path.includes("parallel-disabled") ? ["parallel-disabled"] : []);
  });

  it("adds up the whole folder", async () => {
    const { json } = await abreast("analyze", CORPUS, "--json");
    const sum = (key) => Object.values(expected).reduce((total, totals) => total + totals[key], 0);
    expect(json.totals).toEqual(Object.fromEntries(Object.keys(json.totals).map((key) => [key, sum(key)])));
    expect([json.files.read, json.skipped.count]).toEqual([Object.keys(expected).length, 0]);
  });

  it.each(Object.keys(expected).filter((path) => !path.startsWith("exchanges")))(
    "reads %s as Windows saves it",
    async (path) => {
      const { totals } = await summaryOf(`\ufeff\r\n${readCorpus(path).replaceAll("\n", "\r\n")}\r\n\r\n`);
      expect(totals).toEqual(expected[path]);
    },
  );
});
