export const MIB = 1024 * 1024;

/** Set well above real use. docs/limits.md states each one. */
export const LIMITS = {
  scenarioBytes: 2 * MIB,
  scenarioValues: 500_000,
  scenarioCharacters: 16_000_000,
  nesting: 64,
  yamlAliases: 10_000,
  tools: 2_000,
  calls: 5_000,
  durationMs: 24 * 3_600_000,
  trials: 1_000_000,
  concurrency: 256,
  /** One request or response body. The Messages API stops at the same size. */
  bodyBytes: 32 * MIB,
  lineBytes: 64 * MIB,
  /** A log in a format that must be read whole. */
  wholeLogBytes: 256 * MIB,
  conversationsInTrial: 200,
  requestsInTrace: 2_000,
  listedConversations: 1_000,
  listedCandidates: 100,
  historyExchanges: 2_000,
  historyBytes: 128 * MIB,
} as const;
