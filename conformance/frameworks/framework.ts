/** A row of the scoreboard. */
export interface Framework {
  /** As an argument, this chooses the row. */
  id: string;
  name: string;
  language: "JavaScript" | "Python" | "Coding agent";
  /** Its name on npm or PyPI, and its folder in node_modules or site-packages if that differs. */
  package: string;
  folder?: string;
  /** The agent and its arguments, from conformance/frameworks. With `--fixed`, it applies the fix. */
  agent: string;
  /** `ABREAST_MODEL`, if the agent needs another than the default, which is Anthropic's. */
  model?: string;
  /** The fix, in Markdown. The agent's source, or a file beside it, must hold each span of code in it. */
  fix?: string;
  /** Every failed probe needs one, as the framework comes and with the fix. */
  causes: Cause[];
}

/** The code in a framework that makes it fail some probes. */
export interface Cause {
  probes: string[];
  /** From the package's folder, if the package has its source. */
  file?: string;
  /** Text that the file must still hold for the explanation to stand. Without it, `why` says what was checked. */
  code?: string;
  /** One sentence. */
  why: string;
}
