"""What a user tells the plug-in: the flag, the marker's masks, and the test's name."""

import hashlib
import re
from enum import StrEnum
from pathlib import Path

import pytest

from shelfscope.base.errors import E_CONFIG, AxError

FLAG = "--shelfscope-record"
MARKER = "shelfscope"
_LONGEST_NAME = 120


class Mode(StrEnum):
    """Which requests go to the provider and are recorded."""

    NONE = "none"
    NEW = "new"
    ALL = "all"


def is_marked(item: pytest.Item) -> bool:
    """Whether a test has a recording. Asking for the fixture is as good as the marker."""
    return bool(item.get_closest_marker(MARKER)) or MARKER in getattr(item, "fixturenames", ())


def masks_of(item: pytest.Item) -> list[re.Pattern[str]]:
    """The masks of a test's own marker, its class's and its module's. Raises an AxError."""
    usage = r'Write it as @pytest.mark.shelfscope(mask=[r"Time: \S+"]).'
    masks = []
    for marker in item.iter_markers(MARKER):
        if marker.args or marker.kwargs.keys() - {"mask"}:
            raise AxError(E_CONFIG, "read the marker", "it takes only `mask`", usage)
        given = marker.kwargs.get("mask") or []
        for mask in given if isinstance(given, list | tuple) else [given]:
            try:
                masks.append(re.compile(mask))
            except (re.error, TypeError) as error:
                reason = f"the mask {mask!r} is not a regular expression: {error}"
                raise AxError(E_CONFIG, "read the marker", reason, usage) from None
    return masks


def full_name(item: pytest.Item) -> str:
    """A test's name within its module, such as `TestRefund.test_mug[large]`."""
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return ".".join([*classes, item.name])


def recording_path(module: Path, name: str) -> Path:
    """The file for the test `name`.

    A name that some file system would refuse, or take for another test's, gets a digest.
    """
    stem = re.sub(r"[^\w.\[\]=,+-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    parameters = name.partition("[")[2]
    if stem != name or parameters != parameters.lower():
        stem += "-" + hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return module.parent / "recordings" / module.stem / f"{stem}.json"
