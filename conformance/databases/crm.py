"""A support agent on PostgreSQL. Its tools share one asyncpg connection, or with MODE=mended a pool."""

import asyncio
import json
import os

import anthropic
import asyncpg

QUERIES = {
    "get_customer": "SELECT name, now()::text AS seen_at FROM customers WHERE id = $1",
    "list_invoices": "SELECT number, cents FROM invoices WHERE customer = $1 ORDER BY random()",
    "count_tickets": "SELECT count(*) AS open, gen_random_uuid()::text AS query_id FROM tickets WHERE customer = $1",
}
SCHEMA = {"type": "object", "properties": {"customer": {"type": "integer"}}, "required": ["customer"]}
TOOLS = [{"name": name, "input_schema": SCHEMA} for name in QUERIES]


async def answer(database, call):
    result = {"type": "tool_result", "tool_use_id": call.id}
    try:
        rows = await database.fetch(QUERIES[call.name], call.input["customer"])
    except asyncpg.InterfaceError as error:
        return {**result, "content": str(error), "is_error": True}
    return {**result, "content": json.dumps([dict(row) for row in rows])}


async def main():
    database = await (asyncpg.create_pool(min_size=3) if os.environ.get("MODE") == "mended" else asyncpg.connect())
    client = anthropic.AsyncAnthropic()
    messages = [{"role": "user", "content": "Summarise the account of customer 7."}]
    while True:
        reply = await client.messages.create(model="claude-haiku-4-5", max_tokens=1024, tools=TOOLS, messages=messages)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            break
        results = await asyncio.gather(*(answer(database, call) for call in calls))
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    await database.close()


asyncio.run(main())
