"""The agent that OpenCode starts with. Its file may hold rules, and a prompt of the user's own."""

import os
import re

from shelfscope.core.jsontext import text_of
from shelfscope.hosts.common import file_part
from shelfscope.hosts.environment import Place
from shelfscope.hosts.opencode import settings
from shelfscope.hosts.opencode.front_matter import body_of, fields_of
from shelfscope.prompts.context import Part
from shelfscope.sources.formats.settings_file import Config, last_with, merged


def _name(place: Place) -> str:
    return settings.main_agent_name(merged(settings.layers(place)))


def files(place: Place) -> list[str]:
    """Its Markdown files, weakest first."""
    name, folders = f"{_name(place)}.md", settings.config_folders(place)
    paths = (os.path.join(f, kind, name) for f in folders for kind in ("agent", "agents"))
    return list(filter(place.exists, paths))


def config_with_its_rules(place: Place) -> Config:
    """The whole configuration, with what those files' front matter says of the agent."""
    layers = settings.layers(place)
    for file in files(place):
        yaml = fields_of(place.text(file))
        if yaml and yaml.fields:
            layers.append(Config(file, {"agent": {_name(place): yaml.fields}}))
    return merged(layers)


def prompt(place: Place) -> list[Part]:
    """What stands in place of the host's own prompt, if anything does."""
    for file in files(place)[-1:]:
        return [file_part(file, body_of(place.text(file)))]
    path = ("agent", _name(place), "prompt")
    config = last_with(settings.layers(place), *path)
    if config is None:
        return []
    file, text = config.file, text_of(config.get(*path))
    if named := re.fullmatch(r"\{file:(.+)\}", text):
        file = place.path(named[1], os.path.dirname(file))
        text = place.text(file).strip()
    return [file_part(file, text)]
