// An agent with no SDK, which starts quickly. It streams Chat Completions, never asks for usage, and retries at once.
const { OPENAI_BASE_URL: base, ABREAST_MODEL: model, ABREAST_PROMPT: prompt, ABREAST_TOOLS_URL: tools } = process.env;
const post = (url, body) => fetch(url, { method: "POST", body: JSON.stringify(body) });
const offered = (await (await fetch(tools)).json()).map(({ name }) => ({ type: "function", function: { name } }));
const messages = [{ role: "user", content: prompt }];

async function ask(retries = 3) {
  try {
    const text = await (
      await post(`${base}/chat/completions`, { model, messages, tools: offered, stream: true })
    ).text();
    // Like much real code, this breaks on a chunk with no choices.
    const choices = text.match(/(?<=^data: )\{.*/gm).map((line) => JSON.parse(line).choices[0]);
    if (!choices.at(-1).finish_reason) throw new Error("The stream was cut.");
    return choices.flatMap(({ delta }) => delta.tool_calls ?? []);
  } catch (error) {
    if (!retries) throw error;
    return ask(retries - 1);
  }
}

for (let calls = await ask(); calls.length; calls = await ask()) {
  const run = async ({ id, function: { name, arguments: input } }) => {
    const content = await (await post(`${tools}/${name}`, JSON.parse(input))).text();
    return { role: "tool", tool_call_id: id, content };
  };
  messages.push({ role: "assistant", tool_calls: calls }, ...(await Promise.all(calls.map(run))));
}
