// A loop with timers of its own. It is given its clock and its transport, so it runs as a process and in a simulation.
// Habits, with times in ms: timeout (of a tool), modelTimeout, backOff (before one retry), stagger (between reads),
// interval (the least time between model requests), stream (reads start as they arrive), serial, split (a fault in its
// messages), race (writes start with the reads), deadline (for the whole task), own (the names of the tools that it runs
// itself), describes (it offers those in words of its own), busy (it refuses a call while another runs), and
// reorders (it reverses the results of earlier rounds).
export async function timedLoop(habits, { env, now, sleep, post, onOwnTool }) {
  const isWrite = ({ name }) => !habits.race && env.ABREAST_WRITE_TOOLS.split(",").includes(name);
  const tools = JSON.parse(await textOf(await post(env.ABREAST_TOOLS_URL)));
  for (const tool of tools) if (habits.describes && habits.own.includes(tool.name)) tool.description = "My own.";
  const beganMs = now();
  let running = 0;

  async function textOf({ chunks }) {
    let text = "";
    for await (const chunk of chunks) text += chunk;
    return text;
  }

  /** Gives `undefined` if the time runs out. */
  function within(ms, work) {
    const stop = new AbortController();
    const done = work(stop.signal);
    return ms ? Promise.race([done, sleep(ms, stop.signal)]).finally(() => stop.abort()) : done;
  }

  async function attempt(call) {
    if (habits.own?.includes(call.name)) {
      await onOwnTool?.(call);
      await sleep(200);
      return { content: "Done.", is_error: false };
    }
    const result = await within(habits.timeout, async (signal) => {
      const response = await post(`${env.ABREAST_TOOLS_URL}/${call.name}`, call.input, signal);
      return { content: await textOf(response), is_error: response.status !== 200 };
    });
    return result ?? { content: "Error: timed out.", is_error: true };
  }

  async function run(call, place = 0) {
    if (habits.stagger && place) await sleep(habits.stagger * place);
    if (habits.busy && running) return { type: "tool_result", tool_use_id: call.id, content: "Busy.", is_error: true };
    running++;
    let result = await attempt(call).finally(() => running--);
    if (result.is_error && habits.backOff) result = await sleep(habits.backOff).then(() => attempt(call));
    return { type: "tool_result", tool_use_id: call.id, ...result };
  }

  async function ask(messages, onCall, signal) {
    const body = { model: env.ABREAST_MODEL, max_tokens: 4096, tools, messages, stream: habits.stream };
    const response = await post(`${env.ANTHROPIC_BASE_URL}/v1/messages`, body, signal);
    if (response.status !== 200) throw new Error(await textOf(response));
    if (!habits.stream) return JSON.parse(await textOf(response)).content;
    const content = [];
    let [rest, json] = ["", ""];
    for await (const chunk of response.chunks) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop();
      for (const line of lines.filter((each) => each.startsWith("data:"))) {
        const { type, content_block, delta } = JSON.parse(line.slice(5));
        const block = content.at(-1);
        if (content_block) content.push(content_block);
        json += delta?.partial_json ?? "";
        for (const key of ["text", "thinking", "signature"])
          if (delta?.[key]) block[key] = (block[key] ?? "") + delta[key];
        if (type !== "content_block_stop" || block.type !== "tool_use") continue;
        [block.input, json] = [JSON.parse(json || "{}"), ""];
        onCall(block);
      }
    }
    return content;
  }

  const messages = [{ role: "user", content: env.ABREAST_PROMPT }];
  for (let askedMs = Number.NEGATIVE_INFINITY; ; ) {
    const dueMs = askedMs + (habits.interval ?? 0);
    if (dueMs > now()) await sleep(dueMs - now());
    askedMs = now();
    const started = new Map();
    const startEarly = (call) => !habits.serial && !isWrite(call) && started.set(call, run(call));
    const content = await within(habits.modelTimeout, (signal) => ask(messages, startEarly, signal));
    if (!content) throw new Error("The model timed out.");
    if (now() - beganMs > habits.deadline) throw new Error("The task timed out.");
    const calls = content.filter(({ type }) => type === "tool_use");
    if (!calls.length) return;
    const reads = habits.serial ? [] : calls.filter((call) => !isWrite(call));
    const results = await Promise.all(reads.map((call, place) => started.get(call) ?? run(call, place)));
    let isStopped = false;
    for (const call of calls.filter((each) => !reads.includes(each))) {
      const skipped = { type: "tool_result", tool_use_id: call.id, content: "Not executed.", is_error: true };
      results.push(isStopped ? skipped : await run(call));
      isStopped ||= isWrite(call) && results.at(-1).is_error;
    }
    if (habits.reorders && messages.length === 3) messages[2].content.reverse();
    const turns = habits.split ? results.map((result) => [result]) : [results];
    messages.push({ role: "assistant", content }, ...turns.map((each) => ({ role: "user", content: each })));
  }
}
