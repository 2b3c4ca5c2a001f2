// Makes reports/sample.html and the README's picture of its waterfall. The mock and the seed fix every figure.
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { launchChromium } from "../test/support/chromium.js";

const [REPORT, PICTURE] = ["reports/sample.html", "docs/meridian.png"];

execFileSync(process.execPath, ["dist/cli/abreast.js", "run", "meridian", "--seed", "1", "--out", REPORT]);
const browser = await launchChromium();
try {
  // Without its script, the page has no controls to get into the picture.
  const page = await browser.newPage({
    viewport: { width: 900, height: 900 },
    deviceScaleFactor: 2,
    colorScheme: "light",
    javaScriptEnabled: false,
  });
  await page.goto(pathToFileURL(REPORT).href);
  await page.locator("#explorer").evaluate((card) => {
    // The picture travels alone, so it says where its numbers came from.
    card.querySelector(".caption").textContent = document.querySelector(".source").lastChild.textContent;
  });
  await page.locator("#explorer").screenshot({ path: PICTURE });
} finally {
  await browser.close();
}
console.log(`Wrote ${REPORT} and ${PICTURE}.`);
