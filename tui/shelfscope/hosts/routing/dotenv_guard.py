"""Keeps python-dotenv, inside the recorded command, from undoing the variables that we set.

This file is copied to a scratch folder as `sitecustomize.py`, which Python imports as it starts.
It runs in the user's own Python, so it imports nothing of ours. Its rules are in `rules.json`
beside it. Every other line of a `.env` file is loaded as usual.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any


def guarded_value(name: str, value: str, rules: dict[str, Any]) -> str:
    """What the command gets for one line of a `.env` file."""
    if name in rules["always"]:
        return str(rules["always"][name])
    if value in rules["addresses"].get(name, {}):
        return str(rules["addresses"][name][value])
    keys = rules["keys"]
    is_key = keys and (re.fullmatch(keys["name"], name) or re.fullmatch(keys["value"], value))
    return str(keys["placeholder"]) if is_key and not value.isdigit() else value


def _guard_dotenv(folder: str) -> None:
    with open(os.path.join(folder, "rules.json"), encoding="utf-8") as file:
        rules = json.load(file)
    loader = importlib.import_module("dotenv.main").DotEnv
    parse = loader.parse

    def guarded_parse(self: object) -> Iterator[tuple[str, str | None]]:
        for name, value in parse(self):
            yield name, value and guarded_value(name, value, rules)

    loader.parse = guarded_parse


def _start() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != folder]
    # This Python may have no python-dotenv, or may outlive the scratch folder.
    with contextlib.suppress(ImportError, AttributeError, OSError):
        _guard_dotenv(folder)
    # The user's own `sitecustomize`, which this one hides, still has to run.
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    _start()
