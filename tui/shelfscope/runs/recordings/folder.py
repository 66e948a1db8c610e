"""Recordings in the state folder, which has one subfolder for each workspace."""

import contextlib
import glob
import os
import time
from collections.abc import Sequence

from blake3 import blake3

from shelfscope.base.errors import invalid
from shelfscope.base.own_folders import in_state
from shelfscope.runs.summary import Summary
from shelfscope.sources.plan import is_within


def _subfolder(workspace: str) -> str:
    return blake3(os.fsencode(os.path.realpath(workspace))).hexdigest(8)


def new_path(workspace: str, recording_id: str) -> str:
    """Where a new recording goes. The folder may not exist yet."""
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{recording_id[:8]}.jsonl"
    return in_state("recordings", _subfolder(workspace), name)


def link(own_path: str, file: str) -> None:
    """Lets listings find a recording that is kept elsewhere, where the system has links."""
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(own_path), 0o700, exist_ok=True)
        os.symlink(file, own_path)


def recordings_of(workspace: str | None) -> list[str]:
    """The workspace's recordings, or with None those of every workspace."""
    subfolder = "*" if workspace is None else _subfolder(workspace)
    paths = glob.glob(os.path.join(glob.escape(in_state("recordings")), subfolder, "*.jsonl"))
    return [os.readlink(p) if os.path.islink(p) else p for p in paths if os.path.isfile(p)]


def latest_sizes(workspace: str) -> dict[str, int]:
    """The sizes of the workspace's newest few recordings. It is quick enough to poll."""
    sizes, folder = {}, in_state("recordings", _subfolder(workspace))
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(folder), reverse=True)[:4]:
            with contextlib.suppress(OSError):
                sizes[name] = os.path.getsize(os.path.join(folder, name))
    return sizes


def delete_recording(run: Summary, runs: Sequence[Summary]) -> list[Summary]:
    """Deletes the file that holds `run`, and gives all of `runs` that were in it."""
    action = "delete the recording"
    if not is_within(run.file, in_state("recordings")):
        raise invalid(action, f"{run.file} is not in the state folder", "Delete the file yourself.")
    in_file = [each for each in runs if each.file == run.file]
    if any(each.id == run.parent for each in in_file):
        recovery = f"To delete the whole recording, give its parent, {run.parent}."
        raise invalid(action, f"{run.id} is not a top-level run", recovery)
    try:
        os.remove(run.file)
    except OSError as error:
        raise invalid(action, f"{run.file}: {error.strerror}", "Check its permissions.") from None
    return in_file
