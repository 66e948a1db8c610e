"""A travel desk, in the OpenAI Agents SDK."""

from pathlib import Path
from typing import Annotated

import jinja2
from agents import Agent, Runner, function_tool, set_tracing_disabled
from pydantic import BaseModel, Field

set_tracing_disabled(True)

SAFETY = """
Never book anything without a clear yes.
Say so when a price may still change.
"""


class Plan(BaseModel):
    """A trip that the traveller can accept as it is."""

    summary: str = Field(description="The whole trip in one sentence.")


@function_tool
def read_policy(topic: str) -> str:
    """Read the company's travel policy.

    Args:
        topic: The kind of cost in question.
    """
    return f"The policy on {topic} follows.\n" + Path("policy.md").read_text()


@function_tool
def book_train(city: Annotated[str, Field(description="Where the journey ends.")]) -> str:
    """Book a second-class seat on a train."""
    return "booked"


@function_tool
def book_hotel(city: str) -> str:
    """Book a single room near the station.

    Prefer a hotel that the traveller has used before.
    Breakfast is always included.
    """
    return "booked"


def instructions(context, agent):
    role = Path("role.md").read_text().format(name="Dee Park", budget=400).strip()
    templates = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    trips = templates.from_string(Path("trips.jinja").read_text())
    return f"{role}\n{SAFETY}\n{trips.render(cities=['Lyon', 'Den Haag'], is_late=True)}"


agent = Agent(
    name="desk",
    model="gpt-4.1",
    instructions=instructions,
    tools=[read_policy, book_train, book_hotel],
    output_type=Plan,
)
Runner.run_sync(agent, "Get me to the trade fair by Monday morning.")
