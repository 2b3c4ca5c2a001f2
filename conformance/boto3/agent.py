"""A tool loop on boto3's Converse API. Its arguments may be stream, and one fault: serial, split or unsigned."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

import boto3

Block = dict[str, Any]

TOOLS_URL = os.environ["ABREAST_TOOLS_URL"]
WRITE_TOOLS = os.environ["ABREAST_WRITE_TOOLS"].split(",")
WORDS = sys.argv[1:]

client = boto3.client("bedrock-runtime")


def ask_streamed(request: Block) -> list[Block]:
    blocks: dict[int, Block] = {}
    for event in client.converse_stream(**request)["stream"]:
        if started := event.get("contentBlockStart"):
            blocks[started["contentBlockIndex"]] = {"toolUse": {**started["start"]["toolUse"], "input": ""}}
        elif piece := event.get("contentBlockDelta"):
            block, delta = blocks.setdefault(piece["contentBlockIndex"], {}), piece["delta"]
            if "toolUse" in delta:
                block["toolUse"]["input"] += delta["toolUse"]["input"]
            elif "text" in delta:
                block["text"] = block.get("text", "") + delta["text"]
            else:
                thinking = block.setdefault("reasoningContent", {"reasoningText": {}})["reasoningText"]
                for field, text in delta["reasoningContent"].items():
                    thinking[field] = thinking.get(field, "") + text
    for call in calls_in(list(blocks.values())):
        call["input"] = json.loads(call["input"] or "{}")
    return list(blocks.values())


def ask(request: Block) -> list[Block]:
    return ask_streamed(request) if "stream" in WORDS else client.converse(**request)["output"]["message"]["content"]


def calls_in(content: list[Block]) -> list[Block]:
    return [block["toolUse"] for block in content if "toolUse" in block]


def run_call(call: Block) -> Block:
    try:
        with urlopen(f"{TOOLS_URL}/{call['name']}", json.dumps(call["input"]).encode()) as response:
            text, status = response.read().decode(), "success"
    except HTTPError as error:
        text, status = error.read().decode(), "error"
    return {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": text}], "status": status}}


def run_calls(calls: list[Block]) -> list[Block]:
    """Reads run together, and each write runs alone."""
    results: list[Block] = []
    for are_writes, group in groupby(calls, lambda call: call["name"] in WRITE_TOOLS):
        with ThreadPoolExecutor(1 if are_writes or "serial" in WORDS else 8) as pool:
            results += pool.map(run_call, group)
    return results


def converse() -> None:
    with urlopen(TOOLS_URL) as response:
        specs = [{"name": tool["name"], "inputSchema": {"json": tool["input_schema"]}} for tool in json.load(response)]
    messages: list[Block] = [{"role": "user", "content": [{"text": os.environ["ABREAST_PROMPT"]}]}]
    tools = [{"toolSpec": spec} for spec in specs]
    request = {"modelId": os.environ["ABREAST_MODEL"], "messages": messages, "toolConfig": {"tools": tools}}
    while calls := calls_in(content := ask(request)):
        if "unsigned" in WORDS:
            for block in content:
                block.get("reasoningContent", {}).get("reasoningText", {}).pop("signature", None)
        results = run_calls(calls)
        groups = [[result] for result in results] if "split" in WORDS else [results]
        messages += [{"role": "assistant", "content": content}, *({"role": "user", "content": each} for each in groups)]


if __name__ == "__main__":
    converse()
