"""A hand-written loop on PostgreSQL, through the driver that its argument names.

MODE is "racing", "fixed", "write lock", "read lock" or, for a driver that is not async, "blocking".
"""

import asyncio
import os
import sys
from contextlib import nullcontext

import anthropic
import asyncpg
import psycopg
import psycopg2

from abreast_tools import schedule_tools

DRIVER, MODE = sys.argv[1], os.environ["MODE"]
LOCKED = {"write lock": ["write"], "read lock": ["read", "write"]}.get(MODE, [])
lock = asyncio.Lock()
connections = []


def query_blocking(connection, text):
    cursor = connection.cursor()
    cursor.execute("SELECT %s::text", [text])
    return cursor.fetchone()[0]


async def query(effect, text):
    async with lock if effect in LOCKED else nullcontext():
        connection = connections.pop()
        try:
            if DRIVER == "asyncpg":
                return await connection.fetchval("SELECT $1::text", text)
            if DRIVER == "psycopg-async":
                return (await (await connection.execute("SELECT %s::text", [text])).fetchone())[0]
            if MODE == "blocking":
                return query_blocking(connection, text)
            return await asyncio.to_thread(query_blocking, connection, text)
        finally:
            connections.append(connection)


async def get_time():
    return await query("read", "noon")


async def get_stock(sku):
    return await query("read", sku)


async def send_message(to, text):
    return await query("write", to)


async def connect():
    if DRIVER in ("asyncpg", "psycopg-async"):
        return await (asyncpg.connect() if DRIVER == "asyncpg" else psycopg.AsyncConnection.connect())
    return psycopg.connect() if DRIVER == "psycopg" else psycopg2.connect("")


async def main():
    connections.extend([await connect() for _ in range(3)])
    functions = [get_time, get_stock, send_message]
    if MODE == "fixed":
        functions = schedule_tools(functions, writes=["send_message"])
    tools = {function.__name__: function for function in functions}
    definitions = [{"name": name, "input_schema": {"type": "object"}} for name in tools]
    client = anthropic.AsyncAnthropic()
    messages = [{"role": "user", "content": os.environ["ABREAST_PROMPT"]}]

    async def answer(call):
        return {"type": "tool_result", "tool_use_id": call.id, "content": await tools[call.name](**call.input)}

    while True:
        reply = await client.messages.create(
            model="claude-haiku-4-5", max_tokens=1024, tools=definitions, messages=messages
        )
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            break
        results = await asyncio.gather(*map(answer, calls))
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


asyncio.run(main())
