// What the bundles import as string-width. The package loads Unicode tables, which takes a tenth of a default run, and
// then segments every text. So it is loaded only for text with a character that may not be one column wide.
const NARROW = /^[ -~·×÷–…→─-▒✓✗]*$/;

module.exports = (text, options) =>
  typeof text === "string" && NARROW.test(text)
    ? text.length
    : require("../node_modules/string-width/index.js").default(text, options);
