"""A sound tool loop in Python's standard library: reads together, writes alone and in order."""

from __future__ import annotations

import json
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

TOOLS_URL = os.environ["ABREAST_TOOLS_URL"]
WRITE_TOOLS = os.environ["ABREAST_WRITE_TOOLS"].split(",")
MAX_CONCURRENCY = int(os.environ.get("ABREAST_MAX_CONCURRENCY", "8"))


def post(url: str, body: Any, headers: dict[str, str] | None = None) -> str:
    request = Request(url, json.dumps(body).encode(), {"content-type": "application/json", **(headers or {})})
    with urlopen(request) as response:
        return response.read().decode()


def result_of(call: dict[str, Any], content: str, is_error: bool) -> dict[str, Any]:
    return {"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": is_error}


def run_call(call: dict[str, Any]) -> dict[str, Any]:
    """A failure is that call's result, so its siblings keep theirs."""
    try:
        return result_of(call, post(f"{TOOLS_URL}/{call['name']}", call["input"]), False)
    except HTTPError as error:
        return result_of(call, error.read().decode(), True)


def is_read(call: dict[str, Any]) -> bool:
    return call["name"] not in WRITE_TOOLS


def run_calls(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    results: list[dict[str, Any]] = []
    for are_reads, group in groupby(calls, is_read):
        if are_reads:
            with ThreadPoolExecutor(MAX_CONCURRENCY) as pool:
                results += pool.map(run_call, group)
            continue
        for write in group:
            results.append(run_call(write))
            if results[-1]["is_error"]:
                reason = f"Not executed: the earlier call to {write['name']} failed."
                return results + [result_of(call, reason, True) for call in calls[len(results) :]]
    return results


def converse() -> str:
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
    messages: list[dict[str, Any]] = [{"role": "user", "content": os.environ["ABREAST_PROMPT"]}]
    with urlopen(TOOLS_URL) as response:
        tools = json.load(response)
    request = {"model": os.environ["ABREAST_MODEL"], "max_tokens": 8192, "tools": tools, "messages": messages}
    if system := os.environ.get("ABREAST_SYSTEM"):
        request["system"] = system
    while True:
        reply = json.loads(post(f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages", request, headers))
        content = reply["content"]
        if reply["stop_reason"] == "end_turn":
            return "".join(block["text"] for block in content if block["type"] == "text")
        if reply["stop_reason"] != "tool_use":
            raise RuntimeError(f"The model stopped with {reply['stop_reason']}.")
        results = run_calls([block for block in content if block["type"] == "tool_use"])
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


if __name__ == "__main__":
    print(converse())
