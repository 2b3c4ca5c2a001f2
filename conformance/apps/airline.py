"""An airline's help desk on the OpenAI Agents SDK: a guardrail, a triage agent with handoffs, an agent as a tool."""

import asyncio
import os
import uuid
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    RunConfig,
    RunContextWrapper,
    Runner,
    ToolExecutionConfig,
    TResponseInputItem,
    function_tool,
    input_guardrail,
)
from agents.extensions.handoff_prompt import prompt_with_handoff_instructions
from openai.types.responses import ResponseTextDeltaEvent
from pydantic import BaseModel

from tool_log import work

MODE = os.environ.get("MODE")
write_lock = asyncio.Lock() if MODE in ("mended", "locked") else nullcontext()
run_config = RunConfig(
    tool_execution=ToolExecutionConfig(max_function_tool_concurrency=1 if MODE == "locked" else None)
)


@dataclass
class Case:
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    offers: set[str] = field(default_factory=set)


@function_tool
async def get_booking(confirmation: str) -> str:
    """Look up a booking by its confirmation code."""
    await work("booking", "get_booking", "read", 450)
    return f"{confirmation}: Mia Chen, flight FL204 from SFO to JFK, flexible fare."


@function_tool
async def flight_status(flight: str) -> str:
    """Get the live status of a flight."""
    await work("booking", "flight_status", "read", 350)
    return f"{flight} is cancelled."


@function_tool
async def search_flights(ctx: RunContextWrapper[Case], origin: str, destination: str, day: str) -> str:
    """Find flights with free seats on a day, given as YYYY-MM-DD."""
    await work("booking", "search_flights", "read", 650)
    offer = f"off_{uuid.uuid4().hex[:12]}"
    ctx.context.offers.add(offer)
    return f"FL310 from {origin} to {destination} on {day} at 18:40. Offer id: {offer}"


@function_tool
async def rebook_flight(ctx: RunContextWrapper[Case], confirmation: str, offer_id: str) -> str:
    """Move a booking to an offer that search_flights returned."""
    known = offer_id in ctx.context.offers
    async with write_lock:
        await work("booking", "rebook_flight", "write", 600, ok=known)
    if not known:
        raise ValueError(f"There is no offer {offer_id}.")
    return f"{confirmation} is now on FL310."


@function_tool
async def issue_voucher(ctx: RunContextWrapper[Case], case_id: str, amount: int) -> str:
    """Issue a meal voucher, in dollars, against the open case."""
    known = case_id == ctx.context.id
    async with write_lock:
        await work("booking", "issue_voucher", "write", 400, ok=known)
    if not known:
        raise ValueError(f"There is no open case {case_id}.")
    return f"Issued a voucher for ${amount}."


@function_tool
async def faq_lookup(question: str) -> str:
    """Look up frequently asked questions."""
    await work("policy", "faq_lookup", "read", 300)
    return "A cancelled flight is rebooked at no charge."


@function_tool
async def get_compensation_rules(reason: str) -> str:
    """Get the compensation that is due for a kind of disruption."""
    await work("policy", "get_compensation_rules", "read", 400)
    return f"For a {reason}, offer a $25 meal voucher."


class Relevance(BaseModel):
    reasoning: str
    is_relevant: bool


guardrail_agent = Agent(
    name="Relevance guardrail",
    model="gpt-6-luna",
    instructions="Decide whether the customer's message is about air travel.",
    output_type=Relevance,
)


@input_guardrail
async def relevance_guardrail(
    ctx: RunContextWrapper[Case], agent: Agent, message: str | list[TResponseInputItem]
) -> GuardrailFunctionOutput:
    result = await Runner.run(guardrail_agent, message, context=ctx.context)
    verdict = result.final_output_as(Relevance)
    return GuardrailFunctionOutput(output_info=verdict, tripwire_triggered=not verdict.is_relevant)


policy_agent = Agent(
    name="Policy agent",
    model="gpt-6-luna",
    handoff_description="Answers general questions about the airline's rules.",
    instructions="Answer questions about the airline's rules from your tools, never from memory.",
    tools=[faq_lookup, get_compensation_rules],
)


def booking_instructions(ctx: RunContextWrapper[Case], agent: Agent[Case]) -> str:
    return prompt_with_handoff_instructions(
        f"You change bookings. Today is {datetime.now(UTC).date()}. The open case is {ctx.context.id}. "
        "Check the booking, the flight and the rules before you change anything."
    )


booking_agent = Agent[Case](
    name="Booking agent",
    model="gpt-6.1-sol",
    handoff_description="Rebooks flights and issues vouchers.",
    instructions=booking_instructions,
    tools=[
        get_booking,
        flight_status,
        search_flights,
        policy_agent.as_tool(tool_name="ask_policy_expert", tool_description="Ask what the airline's rules allow."),
        rebook_flight,
        issue_voucher,
    ],
)

triage_agent = Agent[Case](
    name="Triage agent",
    model="gpt-6.1-sol",
    instructions=prompt_with_handoff_instructions("Hand the customer to the agent that can help."),
    handoffs=[booking_agent, policy_agent],
    input_guardrails=[relevance_guardrail],
)


async def main() -> None:
    message = "My flight FL204 from SFO to JFK looks cancelled. My booking is QX7L2P. Can you get me there today?"
    result = Runner.run_streamed(triage_agent, message, context=Case(), run_config=run_config)
    try:
        async for event in result.stream_events():
            if event.type == "raw_response_event" and isinstance(event.data, ResponseTextDeltaEvent):
                print(event.data.delta, end="", flush=True)
        print()
    except InputGuardrailTripwireTriggered:
        print("Sorry, I can only help with air travel.")


if __name__ == "__main__":
    asyncio.run(main())
