"""The shortcuts that keep `check` quick lose no finding."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope.analysis.advice.loose_skills import with_loose_skills
from shelfscope.analysis.checks.descriptions import description_findings
from shelfscope.analysis.checks.skills import is_usual
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.skills.doc import SkillDoc
from tests.helpers import Folder

marks = [" ", "é", ":", ": ", "#", "'", '"', "[", "]", "---", "\t", "&", "!", "*", "\n  ", "x", ","]
texts = st.lists(st.sampled_from(marks), max_size=4).map("".join)
descriptions = st.sampled_from(["Mix a {}", '"Mix a {}"', "'Mix a {}'", ">\n  Mix a {}", "{}", "7"])
others = st.sampled_from(
    [
        "",
        "license: {}\n",
        "metadata:\n  author: {}\n",
        "metadata: {}\n",
        "tags:\n- {}\n",
        "tags: [{}]\n",
        "paths: {}\n",
        "disable-model-invocation: true\n",
        '"disable-model-invocation": true\n',
        "name: {}\n",
    ]
)


@given(st.sampled_from(["kiln", "true", "2026-01-05"]), descriptions, texts, others, texts)
@settings(max_examples=250)
def test_a_skill_that_is_put_to_no_host_is_listed_by_each(
    tmp_path_factory, name, description, a, other, b
):
    ws = Folder(tmp_path_factory.mktemp("usual"))
    matter = f"name: {name}\ndescription: {description.format(a)}\n{other.format(b)}"
    ws.write(f"{name}/SKILL.md", f"---\n{matter}---\nBody.\n")
    snapshot = ws.load()
    (entry,) = (entry for entry in snapshot.entries if entry.kind == "skill")
    if is_usual(entry.doc):
        place = with_loose_skills(HostEnvironment(snapshot.plan.root, FileCache()), snapshot)
        entries = [e for host in registry.names() for e in predict(host, place).entries]
        assert [(bool(e.listed), e.cause.code) for e in entries] == [(True, "")] * 4


def test_nearly_every_pair_that_is_only_just_alike_is_found():
    rng, docs = random.Random(1), []
    for pair in range(500):
        shared = rng.randint(3, 40)
        words = [f"w{n}" for n in rng.sample(range(3000), shared + shared // 3)]
        cut = rng.randint(shared, len(words))
        for side, own in enumerate((words[shared:cut], words[cut:])):
            text = " ".join([*words[:shared], *own])
            docs.append(SkillDoc(f"s{pair}-{side}", "f", 1, None, False, (), description=text))
    assert 490 <= len(list(description_findings(docs, ""))) <= 500
