"""Whether a call's arguments fit its tool's schema."""

import json
from functools import lru_cache
from typing import Any

from shelfscope.core import patterns, schemas
from shelfscope.core.errors import invalid
from shelfscope.core.text import clip
from shelfscope.core.values import Tool


class BrokenSchema(Exception):
    """The schema, not the arguments, is at fault."""


@lru_cache(maxsize=256)
def _validator(schema: str) -> Any:
    return schemas.validator(json.loads(schema))


def failures(schema: str, args: object) -> list[str]:
    """Every way in which `args` does not fit, each with its JSON path."""
    try:
        errors = list(_validator(schema).iter_errors(args))
    except Exception as error:
        # What the metaschema cannot see, such as a `$ref` to a string, fails in any way at all.
        raise BrokenSchema(f"it fails when applied ({clip(str(error), 200)})") from None
    return sorted(f"{error.json_path}: {clip(error.message, 300)}" for error in errors)


def check_fit(tool: Tool, args: object) -> None:
    try:
        if fault := schemas.fault(tool.schema):
            raise BrokenSchema(f"at {fault.pointer or 'its root'}, {fault.message}")
        if '"pattern":"' in tool.schema or '"patternProperties":' in tool.schema:
            reply = patterns.judge(tool.schema, args)
            if isinstance(reply, str):
                raise BrokenSchema(reply)
            found = reply
        else:
            found = failures(tool.schema, args)
    except BrokenSchema as error:
        raise invalid(
            f"call {tool.name}",
            f"the tool's schema is broken: {error}",
            "Mend the schema where the tool is defined. The arguments were not judged.",
        ) from None
    if found:
        raise invalid(
            f"call {tool.name}",
            "the arguments do not fit: " + "; ".join(found),
            f"Send arguments that fit this schema: {tool.schema}",
        )
