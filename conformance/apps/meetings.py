"""A meeting planner on LangChain and LangGraph, served by FastAPI: a supervisor with sub-agents as tools."""

import asyncio
import os
import uuid
from collections.abc import AsyncIterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime

import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, dynamic_prompt
from langchain.chat_models import init_chat_model
from langchain.messages import AIMessageChunk
from langchain.tools import ToolRuntime, tool
from pydantic import BaseModel

from tool_log import work

MODE = os.environ.get("MODE")
write_lock = asyncio.Lock() if MODE in ("mended", "locked") else nullcontext()
read_lock = asyncio.Lock() if MODE == "locked" else nullcontext()

model = init_chat_model("openai:gpt-5.4")
# Only the supervisor's words are shown, so the sub-agents do not stream.
worker_model = init_chat_model("openai:gpt-5.4", disable_streaming=True)


@dataclass
class Context:
    request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    slots: set[str] = field(default_factory=set)


@tool
async def get_team_members(team: str) -> list[str]:
    """List the email addresses of a team."""
    async with read_lock:
        await work("people", "get_team_members", "read", 400)
    return ["ana@example.com", "raj@example.com"]


@tool
async def out_of_office(team: str, day: str) -> str:
    """Say who in a team is away on a day, given as YYYY-MM-DD."""
    async with read_lock:
        await work("people", "out_of_office", "read", 500)
    return "Nobody is away."


@tool
async def get_available_time_slots(day: str, minutes: int, runtime: ToolRuntime[Context]) -> list[dict[str, str]]:
    """Find free slots on a day, given as YYYY-MM-DD."""
    async with read_lock:
        await work("availability", "get_available_time_slots", "read", 650)
    slot = f"slot_{uuid.uuid4().hex[:10]}"
    runtime.context.slots.add(slot)
    return [{"slot_id": slot, "start": f"{day}T15:00"}]


@tool
async def list_rooms(seats: int) -> list[str]:
    """List the rooms with at least this many seats."""
    async with read_lock:
        await work("availability", "list_rooms", "read", 350)
    return ["Juniper"]


@tool
async def create_calendar_event(title: str, slot_id: str, room: str, runtime: ToolRuntime[Context]) -> str:
    """Create an event in a free slot."""
    known = slot_id in runtime.context.slots
    async with write_lock:
        await work("calendar", "create_calendar_event", "write", 450, ok=known)
    return f"Created {title} in {room}." if known else f"Error: there is no slot {slot_id}."


@tool
async def send_email(to: list[str], subject: str, request_id: str, runtime: ToolRuntime[Context]) -> str:
    """Send an email on behalf of the request with this id."""
    known = request_id == runtime.context.request_id
    async with write_lock:
        await work("calendar", "send_email", "write", 500, ok=known)
    return f"Sent to {', '.join(to)}." if known else f"Error: there is no request {request_id}."


@dynamic_prompt
def calendar_prompt(request: ModelRequest) -> str:
    return f"You create events and email the invitations. The request id is {request.runtime.context.request_id}."


people_agent = create_agent(
    worker_model,
    tools=[get_team_members, out_of_office],
    system_prompt="You answer questions about people and teams. Put every address in your final message.",
)
availability_agent = create_agent(
    worker_model,
    tools=[get_available_time_slots, list_rooms],
    system_prompt="You find a time and a room. Put the slot id in your final message.",
)
calendar_agent = create_agent(
    worker_model, tools=[create_calendar_event, send_email], middleware=[calendar_prompt], context_schema=Context
)


async def delegate(agent, request: str, context: Context) -> str:
    result = await agent.ainvoke({"messages": [{"role": "user", "content": request}]}, context=context)
    return result["messages"][-1].text


@tool
async def lookup_people(request: str, runtime: ToolRuntime[Context]) -> str:
    """Find out who is in a team and who is away. The request is in natural language."""
    return await delegate(people_agent, request, runtime.context)


@tool
async def find_availability(request: str, runtime: ToolRuntime[Context]) -> str:
    """Find a free time and a room. The request is in natural language."""
    return await delegate(availability_agent, request, runtime.context)


@tool
async def schedule_event(request: str, runtime: ToolRuntime[Context]) -> str:
    """Create an event and invite people. The request names the slot id, the room and the addresses."""
    return await delegate(calendar_agent, request, runtime.context)


@dynamic_prompt
def supervisor_prompt(request: ModelRequest) -> str:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return f"You are a personal assistant. Break a request into tasks for your tools. It is now {now}."


supervisor = create_agent(
    model,
    tools=[lookup_people, find_availability, schedule_event],
    middleware=[supervisor_prompt],
    context_schema=Context,
)

app = FastAPI()


class Chat(BaseModel):
    message: str


@app.get("/health")
def health() -> dict[str, str]:
    return {"status": "ok"}


@app.post("/chat")
def chat(body: Chat) -> StreamingResponse:
    async def tokens() -> AsyncIterator[str]:
        state = {"messages": [{"role": "user", "content": body.message}]}
        async for token, _ in supervisor.astream(state, context=Context(), stream_mode="messages"):
            if isinstance(token, AIMessageChunk):
                yield token.text

    return StreamingResponse(tokens(), media_type="text/plain")


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ.get("PORT", "8000")))
