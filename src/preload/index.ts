import { syncBuiltinESMExports } from "node:module";
import { settings } from "./calls.js";
import { watchFrameworks } from "./frameworks.js";
import { watchFetch, watchHttp } from "./requests.js";
import { WAITS } from "./waits.js";

/** What abreast loads into a Node app, before the app's own code. It only reports and holds, and judges nothing. */

for (const watch of settings.log ? [watchFetch, watchHttp, watchFrameworks, ...WAITS] : []) {
  try {
    watch();
  } catch {
    // A runtime that lacks one of these must still run the app. Calls that are not seen are never passed.
  }
}
syncBuiltinESMExports();
