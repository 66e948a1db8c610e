"""A shop's support agent, in LangGraph."""

from pathlib import Path

import jinja2
import yaml
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel, Field

CONFIG = yaml.safe_load(Path("config.yaml").read_text())
TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader("prompts"))
ORDERS = [{"id": 41, "item": "mug"}, {"id": 17, "item": "blue teapot"}]


@tool(parse_docstring=True)
def read_policy(topic: str) -> str:
    """Read the shop's policy on one topic.

    Use it before you promise anything.
    It never changes an order.

    Args:
        topic: What the customer is asking about.
    """
    return Path("returns.md").read_text()


@tool
def cancel_order(order_id: int) -> str:
    """Cancel an order that has not shipped."""
    return "cancelled"


@tool
def track_parcel(order_id: int) -> str:
    """Find out where a parcel is now.

    Args:
        order_id: The number on the receipt.
    """
    return "at sea"


class Refund(BaseModel):
    euros: int = Field(description="How much to pay back, in whole euros.")
    why: str = Field(description="The reason, in the customer's own words.")


@tool(args_schema=Refund)
def refund(euros: int, why: str) -> str:
    """Pay money back to the customer's card."""
    return "paid"


def system_prompt():
    rules = "\n".join(f"- {rule}" for rule in CONFIG["rules"])
    template = TEMPLATES.get_template("system.j2")
    filled = template.render(customer="Ann Lee", vip=True, orders=ORDERS)
    return "\n\n".join([CONFIG["persona"], rules, filled])


tools = [read_policy, cancel_order, track_parcel, refund]
model = ChatOpenAI(model="gpt-4.1", max_retries=0).bind_tools(tools)


def think(state):
    return {"messages": [model.invoke([("system", system_prompt()), *state["messages"]])]}


graph = StateGraph(MessagesState)
graph.add_node("think", think)
graph.add_node("tools", ToolNode(tools))
graph.add_edge(START, "think")
graph.add_conditional_edges("think", tools_condition)
graph.add_edge("tools", "think")
question = CONFIG["question"].format(number=7, text="My mug arrived broken")
graph.compile().invoke({"messages": [("user", question)]})
