"""The agent that OpenCode starts with. Its file may hold rules, and a prompt of the user's own."""

import os
import re

from shelfscope.base.jsontext import text_of
from shelfscope.hosts.common import file_part
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.opencode import settings
from shelfscope.hosts.opencode.front_matter import body_of, fields_of
from shelfscope.prompts.context import Part
from shelfscope.sources.formats.settings_file import Config, last_with, merged


def _name(host_env: HostEnvironment) -> str:
    return settings.main_agent_name(merged(settings.layers(host_env)))


def files(host_env: HostEnvironment) -> list[str]:
    """Its Markdown files, weakest first."""
    name, folders = f"{_name(host_env)}.md", settings.config_folders(host_env)
    paths = (os.path.join(f, kind, name) for f in folders for kind in ("agent", "agents"))
    return list(filter(host_env.exists, paths))


def config_with_its_rules(host_env: HostEnvironment) -> Config:
    """The whole configuration, with what those files' front matter says of the agent."""
    layers = settings.layers(host_env)
    for file in files(host_env):
        yaml = fields_of(host_env.text(file))
        if yaml and yaml.fields:
            layers.append(Config(file, {"agent": {_name(host_env): yaml.fields}}))
    return merged(layers)


def prompt(host_env: HostEnvironment) -> list[Part]:
    """What stands in place of the host's own prompt, if anything does."""
    for file in files(host_env)[-1:]:
        return [file_part(file, body_of(host_env.text(file)))]
    path = ("agent", _name(host_env), "prompt")
    config = last_with(settings.layers(host_env), *path)
    if config is None:
        return []
    file, text = config.file, text_of(config.get(*path))
    if named := re.fullmatch(r"\{file:(.+)\}", text):
        file = host_env.path(named[1], os.path.dirname(file))
        text = host_env.text(file).strip()
    return [file_part(file, text)]
