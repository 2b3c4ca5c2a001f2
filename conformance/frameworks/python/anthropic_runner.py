"""The tool runner of Anthropic's Python SDK. It awaits each call in turn, so the fix is a loop in its place."""

import asyncio
from typing import Any

from anthropic import AsyncAnthropic, beta_async_tool
from anthropic.types import ToolUseBlock

from abreast_tools import conversation, schedule_tools
from task import FIXED, LIMIT, MAX_TOKENS, MODEL, PROMPT, TOOLS, WRITES

client = AsyncAnthropic()
messages: list[Any] = [{"role": "user", "content": PROMPT}]
request = {"model": MODEL, "max_tokens": MAX_TOKENS, "messages": messages}


async def use_runner() -> None:
    await client.beta.messages.tool_runner(tools=[beta_async_tool(tool) for tool in TOOLS], **request).until_done()


async def use_own_loop(tools: list[Any]) -> None:
    tools = schedule_tools(tools, writes=WRITES, max_concurrency=LIMIT)
    by_name = {tool.name: tool for tool in map(beta_async_tool, tools)}

    async def run_call(call: ToolUseBlock) -> dict[str, Any]:
        result = {"type": "tool_result", "tool_use_id": call.id}
        try:
            return {**result, "content": await by_name[call.name].call(call.input)}
        except Exception as error:  # noqa: BLE001 - Any failure is that call's result.
            return {**result, "content": repr(error), "is_error": True}

    while True:
        reply = await client.messages.create(tools=[tool.to_dict() for tool in by_name.values()], **request)
        if reply.stop_reason != "tool_use":
            return
        calls = [block for block in reply.content if block.type == "tool_use"]
        with conversation():
            results = await asyncio.gather(*map(run_call, calls))
        messages.extend([reply.to_param(), {"role": "user", "content": results}])


asyncio.run(use_own_loop(TOOLS) if FIXED else use_runner())
