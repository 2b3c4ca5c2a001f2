"""An expenses assistant on Pydantic AI: agent delegation, a structured output and two user turns."""

import asyncio
import os
import tempfile
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field
from pydantic_ai import Agent, ModelRetry, RunContext

from tool_log import work

MODE = os.environ.get("MODE")
WRITES_ALONE = MODE in ("mended", "locked")
TOOLS_AT_ONCE = 1 if MODE == "locked" else None


@dataclass
class Deps:
    employee: str
    receipts: Path
    drafts: set[str] = field(default_factory=set)


class Report(BaseModel):
    """Where the expense report stands."""

    draft_id: str
    total_usd: float = Field(ge=0)
    submitted: bool
    summary: str = Field(description="One sentence for the employee")


policy_agent = Agent(
    "anthropic:claude-haiku-5-5",
    name="policy_agent",
    instructions="Answer questions about the travel policy from your tools.",
    max_tool_concurrency=TOOLS_AT_ONCE,
)


@policy_agent.tool_plain
async def search_handbook(query: str) -> list[str]:
    """Search the employee handbook."""
    await work("policy", "search_handbook", "read", 400)
    return ["Hotels and trains are covered with a receipt."]


@policy_agent.tool_plain
async def per_diem(city: str) -> dict[str, int]:
    """Get the daily limits for a city, in dollars."""
    await work("policy", "per_diem", "read", 300)
    return {"hotel": 260, "meals": 80}


expense_agent = Agent(
    "anthropic:claude-sonnet-5-6",
    name="expense_agent",
    deps_type=Deps,
    output_type=Report,
    instructions="You prepare expense reports. Save a draft first, and submit it only when the employee says so.",
    max_tool_concurrency=TOOLS_AT_ONCE,
)


@expense_agent.instructions
def add_employee_and_date(ctx: RunContext[Deps]) -> str:
    return f"The employee is {ctx.deps.employee}. Today is {datetime.now(UTC).date()}."


@expense_agent.tool
async def read_receipts(ctx: RunContext[Deps], path: str) -> str:
    """Read the file of receipts that the employee uploaded."""
    known = Path(path) == ctx.deps.receipts
    await work("expenses", "read_receipts", "read", 500, ok=known)
    if not known:
        raise ModelRetry(f"There is no upload at {path}.")
    return ctx.deps.receipts.read_text()


@expense_agent.tool_plain
async def get_exchange_rate(currency: str, day: str) -> float:
    """Get the dollars that one unit of a currency bought on a day, given as YYYY-MM-DD."""
    await work("expenses", "get_exchange_rate", "read", 350)
    return 1.1


@expense_agent.tool
async def remaining_budget(ctx: RunContext[Deps]) -> float:
    """Get what is left of the employee's travel budget, in dollars."""
    await work("expenses", "remaining_budget", "read", 600)
    return 1800.0


@expense_agent.tool
async def check_policy(ctx: RunContext[Deps], question: str) -> str:
    """Ask the policy agent what the travel policy allows."""
    result = await policy_agent.run(f"The expense agent asks: {question}", usage=ctx.usage)
    return result.output


@expense_agent.tool(sequential=WRITES_ALONE)
async def save_draft(ctx: RunContext[Deps], title: str, total_usd: float) -> dict[str, str]:
    """Save a draft of the report."""
    await work("expenses", "save_draft", "write", 250)
    draft_id = str(uuid.uuid4())
    ctx.deps.drafts.add(draft_id)
    return {"draft_id": draft_id}


@expense_agent.tool(sequential=WRITES_ALONE)
async def submit_report(ctx: RunContext[Deps], draft_id: str) -> str:
    """Submit a saved draft for approval."""
    known = draft_id in ctx.deps.drafts
    await work("expenses", "submit_report", "write", 550, ok=known)
    if not known:
        raise ModelRetry(f"There is no draft {draft_id}.")
    return "Submitted."


@expense_agent.tool_plain(sequential=WRITES_ALONE)
async def notify_manager(message: str) -> str:
    """Send a message to the employee's manager."""
    await work("expenses", "notify_manager", "write", 300)
    return "Sent."


async def main(receipts: Path) -> None:
    deps = Deps(employee="Priya Nair", receipts=receipts)
    first = await expense_agent.run(f"Draft a report for my Berlin trip. The receipts are in {receipts}", deps=deps)
    print(first.output)
    second = await expense_agent.run(
        "Looks right. Submit it and tell my manager.", deps=deps, message_history=first.new_messages()
    )
    print(second.output)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="upload-") as folder:
        upload = Path(folder, "receipts.csv")
        upload.write_text("item,amount,currency\nhotel,220,EUR\ntrain,80,EUR\n")
        asyncio.run(main(upload))
