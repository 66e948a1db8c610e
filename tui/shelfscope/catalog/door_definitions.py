"""The definitions of the three tools through which a model reaches what is dormant."""

from typing import Any

from shelfscope.catalog.entries import CostTier, Effect, Render, Temporal, ToolMeta


def _door(name: str, about: str, effect: Effect, properties: dict[str, Any]) -> ToolMeta:
    schema = {"type": "object", "properties": properties, "required": [next(iter(properties))]}
    return ToolMeta(
        name, about, schema, effect, CostTier.FREE, None, Render.GENERIC, Temporal.TIMELESS
    )


DOORS = {
    tool.name: tool
    for tool in (
        _door(
            "call",
            "Run a tool that is not in your tool list. Get its schema from `describe` first.",
            Effect.CONNECTOR,
            {"name": {"type": "string"}, "args": {"type": "object"}},
        ),
        _door(
            "describe",
            "Get the full guide to a tool or skill by its name, or search with a few words.",
            Effect.READ,
            {"name": {"type": "string", "description": "A name, or words to search for"}},
        ),
        _door(
            "read",
            "Open a skill by its name, or a file of its package as `<skill>/<file>`.",
            Effect.READ,
            {
                "path": {"type": "string"},
                "offset": {"type": "integer", "minimum": 0, "description": "First line, from 0"},
                "limit": {"type": "integer", "minimum": 1, "description": "Lines, at most 512"},
            },
        ),
    )
}


# Under the rules of 0.0.13, `tool` takes the place of `describe` and `call`.
NAMESPACED_DOORS = {
    "read": DOORS["read"],
    "tool": _door(
        "tool",
        "Reach what is not in your tool list: list a namespace, "
        "find by words, get one detail, run.",
        Effect.CONNECTOR,
        {
            "op": {"type": "string", "enum": ["list", "find", "detail", "run"]},
            **{key: {"type": "string"} for key in ("namespace", "query", "name")},
            "args": {"type": "object"},
        },
    ),
}
