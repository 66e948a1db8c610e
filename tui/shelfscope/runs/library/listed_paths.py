"""Remembers the PATHs that were last listed, so that their runs can be named by id alone."""

import contextlib
import json
import os
from collections.abc import Sequence

from shelfscope.base.errors import AxError
from shelfscope.base.files import replace_file
from shelfscope.base.jsontext import strings_of
from shelfscope.base.own_folders import in_cache

_FILE = "listed-paths.json"
_MOST_LISTINGS = 20


def listed_paths() -> list[list[str]]:
    """The PATHs of each of the last listings that still exist, the latest listing first."""
    try:
        with open(in_cache(_FILE), "rb") as file:
            listings = json.load(file)
    except (OSError, ValueError):
        return []
    if not isinstance(listings, list):
        return []
    existing = ([path for path in strings_of(paths) if os.path.exists(path)] for paths in listings)
    return [paths for paths in existing if paths]


def remember_listed(paths: Sequence[str]) -> None:
    """Note that these PATHs were listed. A cache folder that cannot be written is no error."""
    latest = [os.path.abspath(path) for path in paths]
    before = listed_paths()
    listings = [latest, *(each for each in before if each != latest)][:_MOST_LISTINGS]
    if latest and listings != before:
        with contextlib.suppress(OSError, AxError):
            os.makedirs(in_cache(), mode=0o700, exist_ok=True)
            replace_file(in_cache(_FILE), json.dumps(listings).encode(), 0o600)
