// The whole gate on the example agent, whose waits abreast can skip. It needs python3.
import { join } from "node:path";
import { BIN, node, ROOT, row, time } from "./support/measure.mjs";

export async function agentGate() {
  // Any verdict but a pass has another exit code, which throws.
  const { ms } = await node([BIN, "gate", "meridian", "--agent", `python3 "${join(ROOT, "examples/agent.py")}"`]);
  row("Meridian's gate on `examples/agent.py`", time(ms), "", "", "At most 15 s", ms <= 15_000);
}
