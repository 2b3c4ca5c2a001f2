"""An MCP server on the official Python SDK, whose tools behave in one known way. With --port, it prints its URL."""

import argparse
import asyncio
import socket
import time

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("behaviour", choices=["free", "locked", "blocking", "two", "busy"])
parser.add_argument("--tools", type=int, default=10)
parser.add_argument("--ms", type=float, default=200)
parser.add_argument("--port", type=int)
options = parser.parse_args()

slots = asyncio.Semaphore({"locked": 1, "busy": 1, "two": 2}.get(options.behaviour, 1000))


async def find(query: str) -> str:
    if options.behaviour == "busy" and slots.locked():
        raise ToolError("The server is busy.")
    async with slots:
        if options.behaviour == "blocking":
            time.sleep(options.ms / 1000)  # noqa: ASYNC251 (this is the fault)
        else:
            await asyncio.sleep(options.ms / 1000)
    return f"Found {query}."


server = MCPServer("bench", log_level="CRITICAL")
for index in range(options.tools):
    server.add_tool(find, name=f"get_{index}", annotations=ToolAnnotations(read_only_hint=True))

if options.port is None:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", options.port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
