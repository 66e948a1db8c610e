"""A whole host in one file. test_registry.py puts it among the others."""

from shelfscope.hosts.protocol import Host, SkillListing, cut_at
from shelfscope.runs.jsonl import Asked, OneRunReader


class Diary(OneRunReader):
    source = "toy"

    @staticmethod
    def recognises(record):
        return "toy_call" in record

    def describe(self, run, record):
        return True

    def events(self, record):
        return [Asked("1", record["toy_call"], {})]


class Toy(Host):
    title = "Toy"
    rules_date = "2026-01-01"

    def list_skills(self, skills, window):
        fates = {skill.file: cut_at(skill.description, 4, "toys are brief") for skill in skills}
        return SkillListing(4, 4, "characters", fates)

    def run_formats(self):
        return [Diary]


HOST = Toy()
