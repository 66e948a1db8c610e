"""A library's help desk, in pydantic-ai."""

import json
import tomllib
from pathlib import Path
from textwrap import dedent

from pydantic import BaseModel, Field
from pydantic_ai import Agent

SETTINGS = tomllib.loads(Path("settings.toml").read_text())
HOUSE_RULES = [
    "Never reveal what another reader has borrowed.",
    "Waive a first fine without being asked.",
    "Suggest one more book at most.",
]


class Answer(BaseModel):
    """The reply that the reader will see."""

    text: str = Field(description="Two sentences at most, with no jargon.")
    urgent: bool = Field(
        False,
        description="Whether a librarian must look at it today. "
        "Lost books are never urgent, whatever they cost.",
    )


def instructions(reader, loans):
    opening = dedent(f"""\
        You work at the help desk of the town library.
        You are talking to {reader}, who has {loans} books on loan.

        Renew a loan only when you are asked to.
    """)
    return opening + "\n".join(HOUSE_RULES) + "\n\n" + SETTINGS["desk"]["hours"]


agent = Agent(
    "anthropic:claude-sonnet-4-5", output_type=Answer, instructions=instructions("Bo Chen", 3)
)


@agent.tool_plain
def read_policy(topic: str) -> dict:
    """Read the library's policy on one topic.

    Quote it, and do not put it in other words.

    Args:
        topic: What the reader is asking about.
    """
    return json.loads(Path("policy.json").read_text())


@agent.tool_plain
def renew(title: str, weeks: int) -> str:
    """Renew a loan that is not yet overdue.

    Args:
        title: The title as it is printed on the spine.
        weeks: How much longer the reader may keep it,
            which is four weeks at most.
    """
    return "renewed"


@agent.tool_plain
def call_librarian() -> str:
    """Fetch a person to the desk."""
    return "coming"


agent.run_sync(SETTINGS["desk"]["question"].format("I lost my card"))
