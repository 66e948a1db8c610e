"""A project whose conversations are recorded in this process, and the versions of its prompt."""

import itertools
import time

import jinja2
import msgspec

from shelfscope.analysis.edits.tracer import Tracer
from shelfscope.analysis.listing.versions.rows import version_rows
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.prices import Prices
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.library.families import Families
from shelfscope.runs.library.run_library import RunLibrary
from shelfscope.runs.library.scope import Scope
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.sources import SourcesLine
from shelfscope.sources.file_cache import FileCache
from tests.runs.recorded import Tape

RULES = """\
You are the assistant of a pottery shop.
{# Keep this short. #}
The time is {{ now }}. You are talking to {{ name }}.
{% if vip %}
Offer free shipping to this valued customer.
{% endif %}
Refund a damaged order within 30 days.
Never promise a date for a delivery.
{% for order in orders %}
- open order number {{ order }}
{% endfor %}
"""
NAMES = ("Ada", "Bo", "Chidi", "Dana Lee", "Emre", "Fay", "Gus")


class Shop:
    """With `remembers` false, its recordings have no sources, as a log has none."""

    def __init__(self, folder, remembers=True):
        self.folder, self.remembers, self.files = folder, remembers, []
        self._numbers = itertools.count()
        folder.write("rules.j2", RULES)
        folder.write("agent.py", 'TEMPLATE = open("rules.j2").read()\n')

    def edit(self, old, new, file="rules.j2"):
        text = (self.folder / file).read_text()
        assert old in text
        self.folder.write(file, text.replace(old, new))

    def render(self, template=None, **values):
        number = next(self._numbers)
        usual = {
            "now": f"2026-03-0{number % 9 + 1} 10:{number % 60:02}",
            "name": NAMES[number % len(NAMES)],
            "orders": range(40 + number, 40 + number + number % 3),
        }
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(self.folder.path))
        text = template or (self.folder / "rules.j2").read_text()
        return templates.from_string(text).render(usual | values)

    def talk(self, system=None, fails=False, answerer=Answerer.PROVIDER, host="", **more):
        """One process, with one conversation."""
        tape = Tape(self.folder.path.parent, f"{len(self.files)}.jsonl", answerer)
        tape.writer = type(tape.writer)(
            str(self.folder), "agent.py", answerer, tape.path, is_redacted=False
        )
        self.files.append(str(tape.path))
        tape.clock = time.time() * 1000 - 999
        message = more.pop("message", f"My mug number {len(self.files)} broke")
        chat = tape.chat(message, self.render() if system is None else system, **more)
        with tape.writer:
            request = parse_request(chat.body, "/v1/messages")
            sent_ms = tape.clock + 1000
            chat.turn("", [("issue_refund", {})])
            chat.results("No." if fails else "Done.", is_error=fails).turn("Goodbye.")
            if self.remembers:
                env = HostEnvironment(str(self.folder), FileCache())
                tracer = Tracer(env, ["python", "agent.py"], sent_ms)
                tracer.add(request, host, sent_ms)
                while tracer.has_work:
                    tracer.trace_some()
                tape.writer.add_sources(msgspec.json.encode(SourcesLine(tracer.take_new())))

    def runs(self):
        return RunLibrary().listing(Scope(files=self.files, named=self.files))

    def rows(self, with_git=False):
        return version_rows(Families(self.runs()), Prices(), str(self.folder), with_git)

    def versions(self, with_git=False):
        """Each version's number of runs, and its change."""
        return [(len(row.runs), row.change) for row in self.rows(with_git)]
