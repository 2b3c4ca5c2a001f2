"""The prompt and the three tools of `abreast check`. With --sync, an agent gets `def` tools in place of async ones."""

import asyncio
import functools
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

FIXED = "--fixed" in sys.argv
MODEL = os.environ["ABREAST_MODEL"]
PROMPT = os.environ["ABREAST_PROMPT"]
WRITES = os.environ["ABREAST_WRITE_TOOLS"].split(",")
LIMIT = int(os.environ.get("ABREAST_MAX_CONCURRENCY", "8"))
MAX_TOKENS = 8192

# More threads than any probe has calls, so that the tools set no limit of their own.
_pool = ThreadPoolExecutor(64)


def _post(name: str, **arguments: str) -> str:
    if "OWN_TOOLS" in os.environ:
        time.sleep(0.002)
        return "Done."
    url = f"{os.environ['ABREAST_TOOLS_URL']}/{name}"
    try:
        with urlopen(Request(url, json.dumps(arguments).encode(), {"content-type": "application/json"})) as response:
            return response.read().decode()
    except HTTPError as error:
        raise RuntimeError(error.read().decode()) from None


def get_stock(sku: str) -> str:
    """Gives the stock of one part.

    Args:
        sku: The part's number.
    """
    return _post("get_stock", sku=sku)


def get_time() -> str:
    """Gives the time."""
    return _post("get_time")


def send_message(to: str, text: str) -> str:
    """Sends a message.

    Args:
        to: Who gets it.
        text: What it says.
    """
    return _post("send_message", to=to, text=text)


def _as_async(tool: Callable[..., str]) -> Callable[..., object]:
    @functools.wraps(tool)
    async def run(*args: str, **kwargs: str) -> str:
        return await asyncio.wrap_future(_pool.submit(tool, *args, **kwargs))

    return run


SYNC_TOOLS = [get_stock, get_time, send_message]
TOOLS = SYNC_TOOLS if "--sync" in sys.argv else [_as_async(tool) for tool in SYNC_TOOLS]
