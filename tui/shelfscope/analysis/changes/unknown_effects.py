"""Changes whose effect on the prompt the files cannot tell: hooks, servers and other settings."""

import os
import re
from collections.abc import Callable, Iterator, Sequence

from shelfscope.analysis.changes.comparison import NotCompared
from shelfscope.base.jsontext import record_of
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Prediction
from shelfscope.sources.formats.settings_file import Config
from shelfscope.sources.plan import ServerSpec

# These have rows of their own, or never reach a model.
_SETTINGS_LEFT_OUT = {
    "hooks", "mcpServers", "mcp_servers", "mcp", "$schema", "theme", "ui", "tui", "keybinds",
    "statusLine", "permissions.allow", "permissions.ask",
}  # fmt: skip
_Sides = tuple[HostEnvironment, HostEnvironment]
# For each side, rows of a file, a name, all of its declaration, and its command.
_Declared = Sequence[Sequence[tuple[str, str, str, str]]]


def _scripts(command: str, host_env: HostEnvironment) -> list[bytes | None]:
    """The content of each of the project's files that a command names."""
    relative = re.sub(r"""["']?\$\{?\w+_(DIR|ROOT)\}?["']?/""", "", command)
    words = re.findall(r"[\w.~/@-]+", relative)
    modules = (f"{word.replace('.', '/')}.py" for word in words)
    return [host_env.data(host_env.path(word)) for word in (*words, *modules)]


def _by_name(sides: _Sides, declared: _Declared) -> list[dict[tuple[str, str], list[object]]]:
    """For each side, the declarations and scripts under each file and name."""
    found: list[dict[tuple[str, str], list[object]]] = [{}, {}]
    for host_env, rows, by_name in zip(sides, declared, found, strict=True):
        copy, original = host_env.copy_of
        for file, name, declaration, command in rows:
            known = by_name.setdefault((host_env.shown(file), name), [])
            known.append((declaration.replace(copy, original), _scripts(command, host_env)))
    return found


def _differing(sides: _Sides, declared: _Declared) -> Iterator[NotCompared]:
    old, new = _by_name(sides, declared)
    for file, name in old | new:
        if old.get((file, name)) != new.get((file, name)):
            how = "is new" if (file, name) not in old else "changed"
            how = "is gone" if (file, name) not in new else how
            yield NotCompared(file, f"{name} {how}, and the files cannot tell its effect.")


def _declared_servers(specs: Sequence[Sequence[ServerSpec]]) -> _Declared:
    def row(spec: ServerSpec) -> tuple[str, str, str, str]:
        declaration = spec._replace(line=0, off_fix="", cwd=os.path.join(spec.cwd, ""))
        command = " ".join((spec.command, *spec.args))
        return spec.file, f"the server {spec.label!r}", repr(tuple(declaration)), command

    return [[row(spec) for spec in side if not spec.off] for side in specs]


def _declared_programs(old: Prediction, new: Prediction) -> _Declared:
    return [
        [(file, f"the {what}", command, command) for what, command, file in side.programs]
        for side in (old, new)
    ]


def changed_servers(sides: _Sides, specs: Sequence[Sequence[ServerSpec]]) -> Iterator[NotCompared]:
    """The servers whose declaration or script differs."""
    return _differing(sides, _declared_servers(specs))


def has_retired_programs(sides: _Sides, old: Prediction, new: Prediction) -> bool:
    """Whether the old side would start a hook or a server that has since changed or gone."""
    for declared in (_declared_programs(old, new), _declared_servers((old.servers, new.servers))):
        before, after = _by_name(sides, declared)
        if any(row not in after.get(name, []) for name, rows in before.items() for row in rows):
            return True
    return False


def _settings(
    configs: Sequence[Config], shown: Callable[[str], str]
) -> dict[tuple[str, str], object]:
    values = {}
    for config in configs:
        rules = {f"permissions.{key}": v for key, v in record_of(config.get("permissions")).items()}
        for key, value in (config.values | rules).items():
            if key not in _SETTINGS_LEFT_OUT and key != "permissions":
                values[shown(config.file), key] = value
    return values


def unknown_effects(
    sides: _Sides, old: Prediction, new: Prediction, advice: str
) -> Iterator[NotCompared]:
    """What a prediction of one host misses. `advice` says how to compare it for real."""
    rows = [
        *_differing(sides, _declared_programs(old, new)),
        *changed_servers(sides, (old.servers, new.servers)),
    ]
    yield from (row._replace(reason=f"{row.reason} {advice}") for row in rows)
    before, after = _settings(old.configs, sides[0].shown), _settings(new.configs, sides[1].shown)
    for file, key in before | after:
        if before.get((file, key)) != after.get((file, key)):
            yield NotCompared(
                file, f"`{key}` changed, which may affect the host's own text. {advice}"
            )
