"""The tool runner of Anthropic's Python SDK. With --async, its asyncio twin."""

import asyncio
import os
import sys
from typing import Any

import anthropic
import httpx2
from anthropic.lib.tools import BetaAsyncFunctionTool, BetaFunctionTool

TOOLS_URL = os.environ["ABREAST_TOOLS_URL"]
DEFINITIONS = httpx2.get(TOOLS_URL).json()
REQUEST: dict[str, Any] = {
    "model": os.environ["ABREAST_MODEL"],
    "max_tokens": 8192,
    "system": os.environ.get("ABREAST_SYSTEM") or anthropic.omit,
    "messages": [{"role": "user", "content": os.environ["ABREAST_PROMPT"]}],
}


def result_of(response: httpx2.Response) -> str:
    if response.is_error:
        raise RuntimeError(response.text)
    return response.text


def sync_tool(http: httpx2.Client, definition: dict[str, Any]) -> BetaFunctionTool[Any]:
    def call(**arguments: Any) -> str:
        return result_of(http.post(definition["name"], json=arguments))

    return anthropic.beta_tool(call, **definition)


def async_tool(http: httpx2.AsyncClient, definition: dict[str, Any]) -> BetaAsyncFunctionTool[Any]:
    async def call(**arguments: Any) -> str:
        return result_of(await http.post(definition["name"], json=arguments))

    return anthropic.beta_async_tool(call, **definition)


def run_sync() -> None:
    with httpx2.Client(base_url=TOOLS_URL, timeout=None) as http:
        tools = [sync_tool(http, definition) for definition in DEFINITIONS]
        anthropic.Anthropic().beta.messages.tool_runner(tools=tools, **REQUEST).until_done()


async def run_async() -> None:
    async with httpx2.AsyncClient(base_url=TOOLS_URL, timeout=None) as http:
        tools = [async_tool(http, definition) for definition in DEFINITIONS]
        await anthropic.AsyncAnthropic().beta.messages.tool_runner(tools=tools, **REQUEST).until_done()


if "--async" in sys.argv:
    asyncio.run(run_async())
else:
    run_sync()
