"""A whole host in one file. test_registry.py puts it among the others."""

from shelfscope.hosts.protocol import Host, Prediction
from shelfscope.runs.draft import InMemory
from shelfscope.runs.jsonl import OneRunReader
from shelfscope.sources.entries import Entry, PartKind, Status
from shelfscope.sources.host_files import Dialect, HostFiles
from shelfscope.sources.servers.dialects import declared_in

FILES = HostFiles(Dialect("Toy", "helpers"), (".toy/helpers.json",), run_files=("diary-*.json",))


class Diary(OneRunReader):
    source = "toy"

    @staticmethod
    def recognises(record):
        return "toy_call" in record

    def read(self, run, record, time_ms):
        run.add_call("1", record["toy_call"], {}, InMemory({}), self.line, time_ms)
        return True


class Toy(Host):
    title, version, rules_date = "Toy", "1.0", "2026-01-01"

    def skill_roots(self, host_env):
        return [host_env.path(".toy")]

    def predict(self, host_env):
        skills = [
            Entry(found.folder, PartKind.SKILL, found.path, Status.NAME_ONLY, listed=found.folder)
            for found in host_env.walk(host_env.path(".toy"))
        ]
        return Prediction(tuple(skills))

    def servers(self, host_env):
        config = host_env.config(host_env.path("~/.toy/helpers.json"))
        return declared_in(config, FILES.dialect, host_env.folder)

    def run_formats(self):
        return [Diary]


HOST = Toy()
