"""Applying a valid schema to a value."""

import json
from functools import lru_cache
from typing import Any

from shelfscope.base.text import clip
from shelfscope.catalog.schema.validity import validator


class BrokenSchema(Exception):
    """The schema, not the arguments, is at fault."""


@lru_cache(maxsize=256)
def _validator(schema: str) -> Any:
    return validator(json.loads(schema))


def failures(schema: str, args: object) -> list[str]:
    """Every way in which `args` does not fit, each with its JSON path."""
    try:
        errors = list(_validator(schema).iter_errors(args))
    except Exception as error:
        # What the metaschema cannot see, such as a `$ref` to a string, fails in any way at all.
        raise BrokenSchema(f"it fails when applied ({clip(str(error), 200)})") from None
    return sorted(f"{error.json_path}: {clip(error.message, 300)}" for error in errors)
