"""Finds paths in plugin and marketplace manifests that do not exist."""

import os
import re
from collections.abc import Iterator, Sequence

from shelfscope.base.files import line_at
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import Record, dig, records_of, strings_of, text_of
from shelfscope.sources.formats.settings_file import read_config

_PATH_KEYS = ("skills", "commands", "agents", "hooks", "mcpServers", "outputStyles", "lspServers")
# The variable for the plugin's own folder. Each host puts its own name in front.
_PLUGIN_ROOT = r"\$\{\w*PLUGIN_ROOT\}"
# The path of a hook's or a server's program inside the plugin.
_PROGRAM_PATH = re.compile(rf'"(command|args)"\s*:[^}}]*?({_PLUGIN_ROOT}/[\w./-]+)')


def plugin_of(file: str, plugin_files: Sequence[str]) -> str | None:
    """The name of the innermost plugin that holds `file`."""
    for manifest in sorted(plugin_files, key=len, reverse=True):
        root = os.path.dirname(os.path.dirname(manifest))
        if manifest.endswith("plugin.json") and file.startswith(root + os.sep):
            return text_of(read_config(manifest).get("name")) or root
    return None


def _paths(values: Record, folder: str) -> Iterator[tuple[str, str, str]]:
    for key in _PATH_KEYS:
        for written in strings_of(values.get(key)):
            yield key, written, folder


def plugin_findings(file: str) -> Iterator[Finding]:
    """`file` is in a folder named like `.NAME-plugin`, or in `.agents/plugins`."""
    if os.path.basename(file) not in ("plugin.json", "marketplace.json"):
        return
    config, root = read_config(file), os.path.dirname(os.path.dirname(file))
    if problem := config.problem or config.misread:
        yield problem
    paths = list(_paths(config.values, root))
    if file.endswith("plugin.json"):
        paths += [(key, written, root) for key, written in _PROGRAM_PATH.findall(config.text)]
    elif os.path.basename(root) == ".agents":
        root = os.path.dirname(root)
    for plugin in records_of(config.get("plugins")):
        source = text_of(plugin.get("source"))
        if dig(plugin, "source", "source") == "local":
            source = text_of(dig(plugin, "source", "path"))
        if source and ":" not in source:
            prefix = (
                ""
                if os.path.exists(os.path.join(root, source))
                else text_of(config.get("metadata", "pluginRoot"))
            )
            paths.append(("source", source, os.path.join(root, prefix)))
            if os.path.isdir(os.path.join(root, prefix, source)):
                paths += _paths(plugin, os.path.join(root, prefix, source))
    for key, written, folder in paths:
        path = os.path.join(folder, re.sub(_PLUGIN_ROOT, ".", written))
        if "*" not in written and not os.path.exists(path):
            quoted = config.text.find(f'"{written}"')
            line = line_at(
                config.text, quoted if quoted >= 0 else max(config.text.find(written), 0)
            )
            message = f"`{key}` points at {written}, which does not exist"
            start = os.path.relpath(folder, os.path.dirname(root))
            fix = f"Correct the path in `{key}`. It is relative to the folder {start}."
            yield Finding(
                Severity.WARNING, "plugin-path", file, line, message, fix, subject=(key, written)
            )
