"""A hand-written loop with quick tools of its own. WAIT is what they wait for, and MODE how they are run."""

import asyncio
import json
import os
import sqlite3
import time
from contextlib import nullcontext
from urllib.request import Request, urlopen

WAIT, MODE = os.environ.get("WAIT", "timer"), os.environ.get("MODE", "").split()
locks = {effect: asyncio.Lock() if f"{effect}-lock" in MODE else nullcontext() for effect in ("read", "write")}
streams = []


async def work(effect):
    async with locks[effect]:
        if WAIT == "timer":
            await asyncio.sleep(0.002)
        elif WAIT == "blocking":
            time.sleep(0.002)  # noqa: ASYNC251
        elif WAIT == "thread":
            await asyncio.to_thread(lambda: sqlite3.connect(":memory:").execute("SELECT 1"))
        elif WAIT == "child":
            await (await asyncio.create_subprocess_exec("true")).wait()
        elif WAIT == "socket":
            reader, writer = streams.pop()
            writer.write(b"?")
            await reader.read(1)
            streams.append((reader, writer))
    return "Done."


async def get_a():
    return await work("read")


async def get_b():
    return await work("read")


async def get_c():
    return await work("read")


async def save_d():
    return await work("write")


async def save_e():
    return await work("write")


async def echo(reader, writer):
    while data := await reader.read(1):
        writer.write(data)


async def main():
    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    streams.extend([await asyncio.open_connection(*server.sockets[0].getsockname()) for _ in range(3)])
    functions = [get_a, get_b, get_c, save_d, save_e]
    if "scheduled" in MODE:
        from abreast_tools import schedule_tools

        functions = schedule_tools(functions, writes=["save_d", "save_e"])
    tools = {function.__name__: function for function in functions}
    url = f"{os.environ.get('API_URL', os.environ['ANTHROPIC_BASE_URL'])}/v1/messages"
    definitions = [{"name": name, "input_schema": {"type": "object"}} for name in tools]
    messages = [{"role": "user", "content": "Go."}]
    while True:
        body = {"model": "claude-sonnet-5", "max_tokens": 1024, "tools": definitions, "messages": messages}
        reply = urlopen(Request(url, json.dumps(body).encode(), {"anthropic-version": "2023-06-01"}))  # noqa: ASYNC210
        content = json.load(reply)["content"]
        calls = [block for block in content if block["type"] == "tool_use"]
        if not calls:
            os._exit(0)
        if "awaited" in MODE:
            texts = [await tools[call["name"]]() for call in calls]
        else:
            texts = await asyncio.gather(*(tools[call["name"]]() for call in calls))
        pairs = zip(calls, texts, strict=True)
        results = [{"type": "tool_result", "tool_use_id": call["id"], "content": text} for call, text in pairs]
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


asyncio.run(main())
