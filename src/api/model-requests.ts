const PATHS = [
  "/chat/completions",
  "/(v1|openai)/(responses|embeddings)",
  "/deployments/[^/ ]+/embeddings",
  "/(models|tunedModels|endpoints)/[^/ ]+:((streamG|g)enerateContent|(streamR|r)awPredict|(batchE|e)mbedContents?)",
  "/v1(alpha|beta1?)(/\\S+)?/interactions",
  "/model/\\S+/(converse(-stream)?|invoke(-with-response-stream)?)",
  "/ai/(language|embedding)-model",
];

/**
 * Tells a request that a model bills for from a tool's own, on any host. It is matched against the method, the path and
 * the names of the headers in lower case, with spaces between them. Services for chat and text messages also have a path
 * that ends in /messages, so that one needs its header. Python reads this pattern too.
 */
export const MODEL_REQUEST = `^POST \\S*((${PATHS.join("|")})/? |/messages/? .*\\banthropic-version\\b)`;

/** On a request that the preload has turned to the gateway: the scheme and host that the app meant it for. */
export const ORIGIN_HEADER = "x-abreast-origin";
