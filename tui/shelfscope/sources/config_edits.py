"""Adds to the user's shelfscope.toml, and leaves all that is in it as it was."""

import os
import tomllib
from collections.abc import Iterable

from shelfscope.base.errors import invalid
from shelfscope.sources.file_names import CONFIG_FILE


def config_among(paths: Iterable[str]) -> str | None:
    """The first of the workspace's paths that is a configuration, or is a folder with one."""
    files = (path if path.endswith(".toml") else os.path.join(path, CONFIG_FILE) for path in paths)
    return next(filter(os.path.isfile, files), None)


def append_block(config: str, block: str) -> None:
    """Add a block at the end. Raises an AxError, and writes nothing, if that would break it."""
    action = f"add to {os.path.basename(config)}"
    try:
        with open(config, "r+b") as file:
            before = file.read().decode("utf-8-sig")
            added = ("\n" if before.endswith("\n") else "\n\n") + block
            if "\r\n" in before:
                added = added.replace("\n", "\r\n")
            tomllib.loads(before + added)
            file.write(added.encode())
    except OSError as error:
        raise invalid(action, str(error.strerror), "Add it by hand.") from None
    except ValueError:
        raise invalid(action, "the result would not be valid TOML", "Add it by hand.") from None


def add_turn_probe(config: str, turn: str, block: str) -> bool:
    """Add the probe's block, creating the file if need be. False if `turn` has a probe already.

    Raises an AxError, and writes nothing, if it cannot be added.
    """
    try:
        if not os.path.lexists(config):
            with open(config, "x", encoding="utf-8") as new:
                new.write(block)
            return True
        with open(config, encoding="utf-8-sig") as file:
            probes = tomllib.loads(file.read()).get("probe")
    except (OSError, ValueError) as error:
        why = str(error.strerror) if isinstance(error, OSError) else "it is not valid TOML"
        raise invalid(f"add to {os.path.basename(config)}", why, "Add it by hand.") from None
    if isinstance(probes, list) and any(
        isinstance(probe, dict) and probe.get("turn") == turn for probe in probes
    ):
        return False
    append_block(config, block)
    return True
