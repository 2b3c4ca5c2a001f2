export const MIB = 1024 * 1024;

/** These are well above what real use needs. docs/commands.md and the pages on logs state each one. */
export const LIMITS = {
  scenarioBytes: 8 * MIB,
  scenarioValues: 500_000,
  scenarioCharacters: 16_000_000,
  nesting: 64,
  yamlAliases: 10_000,
  tools: 2_000,
  calls: 5_000,
  tasks: 100_000,
  durationMs: 24 * 3_600_000,
  trials: 1_000_000,
  concurrency: 256,
  /** The size of one request or response body. The Messages API has the same limit. */
  bodyBytes: 32 * MIB,
  lineBytes: 64 * MIB,
  /** The size of one entry of a HAR or of a list of pairs, which are read an entry at a time. */
  entryBytes: 128 * MIB,
  /** The size of a log whose format cannot be read a line or an entry at a time. */
  wholeLogBytes: 256 * MIB,
  conversationsInScenario: 5_000,
  /** An agent may begin this many more than twice the number that its scenario lists. */
  conversationsInTrial: 200,
  /** Side requests in a row, or user turns of one conversation, that the scenario does not list. */
  unlistedInARow: 50,
  requestsInTrace: 2_000,
  listedConversations: 1_000,
  listedCandidates: 100,
  historyExchanges: 2_000,
  historyBytes: 128 * MIB,
} as const;
