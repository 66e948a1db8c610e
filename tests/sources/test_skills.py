import os

import pytest
from blake3 import blake3
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope import load
from shelfscope.sources.formats.front_matter import FrontMatter, _take, _take_plain
from tests.helpers import codes, entry, standings

CLEAN = "---\nname: s\ndescription: Sorts seeds well.\n---\n\n# Body\n"


def front(lines):
    return f"---\nname: s\n{lines}\n---\n\n# Body\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n"),
        CLEAN.partition("\n\n")[0],
        front("description: >\n  Sorts seeds\n  well."),
        front("description: |\n  Sorts seeds\n\n  well."),
        front("description: Sorts\n  seeds well."),
        front('description: "Sorts seeds well."  # why'),
        front("description: Sorts\xa0seeds well."),
        front("description: Sorts seeds well.\nupdated: 2026-02-30\ntags: [a, b]\nv: 1.10"),
    ],
)
def test_a_skill_as_people_save_it_reads_as_the_clean_one(ws, text):
    ws.write("s/SKILL.md", text)
    snapshot = ws.load()
    assert (entry(snapshot, "s").disclosure, codes(snapshot)) == ("Sorts seeds well.", [])
    assert snapshot.catalog.skill_pins() == [("s", blake3(text.encode()).hexdigest())]


@pytest.mark.parametrize(
    ("text", "disclosure", "code", "line", "says"),
    [
        (front("description: no"), "no", None, 0, ""),
        (front("description: 1.10"), "1.10", None, 0, ""),
        (front("description: Before --- after"), "Before --- after", None, 0, ""),
        (front("description: |\n  Before\n  ---\n  after"), "Before --- after", None, 0, ""),
        (front("description: '[/x] [b 👩‍🎨'"), "[/x] [b 👩‍🎨", None, 0, ""),
        (
            front("description: Sorts seeds. Use when: sowing"),
            "Sorts seeds. Use when: sowing",
            "lenient-yaml",
            3,
            "strict hosts drop",
        ),
        (
            front("description: Sorts.\n  Use when: sowing #now\nlicense: MIT"),
            "Sorts. Use when: sowing #now",
            "lenient-yaml",
            3,
            "colon",
        ),
        (
            front("description:\n  Use when: sowing"),
            "Use when: sowing",
            "lenient-yaml",
            3,
            "mapping",
        ),
        (front("description: [WIP] Sorts"), "[WIP] Sorts", "lenient-yaml", 3, "strict"),
        (front("description: [a, b]"), "[a, b]", "lenient-yaml", 3, "list"),
        (front("description: `seed` tool"), "`seed` tool", "lenient-yaml", 3, "strict"),
        (front('description: "Fast" sorter'), '"Fast" sorter', "lenient-yaml", 3, "strict"),
        (front("description: **Bold** move"), "**Bold** move", "lenient-yaml", 3, "strict"),
        (front("description: !important thing"), "!important thing", "lenient-yaml", 3, "tag"),
        (front("description:\xa0Sorts"), "Sorts", "lenient-yaml", 3, "space"),
        (
            front("description: Fine\nargument-hint: [a] [b]"),
            "Fine",
            "lenient-yaml",
            4,
            "argument-hint",
        ),
        (
            front("description: Posts to #garden daily"),
            "Posts to",
            "comment-in-description",
            3,
            "#garden daily",
        ),
        (front("description: é书 #tag"), "é书", "comment-in-description", 3, "#tag"),
        (front("description: &more things"), "things", "syntax-in-description", 3, "&more"),
        (front(r'description: "In C:\temp"'), "In C: emp", "syntax-in-description", 3, "path"),
        (front("description: One\ndescription: Two"), "Two", "repeated-key", 4, "twice"),
        (front("description: Red \x1b[31m"), "Red \x1b[31m", "hidden-characters", 3, "U+001B"),
        (front('description: "A \\u202e B"'), "A \u202e B", "hidden-characters", 3, "U+202E"),
        (CLEAN + "tag\U000e0041", "Sorts seeds well.", "hidden-characters", 7, "U+E0041"),
        ("\n## Sorts in C#\ntext", "Sorts in C#", "no-front-matter", 2, "first line"),
        ("Draft\n" + CLEAN, "Draft", "text-above-front-matter", 1, "above"),
        ("\n" + CLEAN, "Sorts seeds well.", "text-above-front-matter", 1, "blank"),
        (CLEAN.replace("name: s", "name: other"), "Sorts seeds well.", "spec-name", 2, "other"),
        (front("description: " + "x" * 1025), "x" * 1025, "spec-description", 3, "1,025"),
    ],
)
def test_a_skill_is_admitted_as_written_with_a_warning_where_hosts_differ(
    ws, text, disclosure, code, line, says
):
    ws.write("s/SKILL.md", text)
    snapshot = ws.load()
    assert (entry(snapshot, "s").standing, entry(snapshot, "s").disclosure) == (
        "hinted",
        disclosure,
    )
    assert [(f.severity, f.code, f.line) for f in snapshot.findings] == (
        [("warning", code, line)] if code else []
    )
    assert all(says in finding.message and finding.fix for finding in snapshot.findings)


@pytest.mark.parametrize(
    ("content", "code", "line"),
    [
        (front("license: MIT"), "no-description", 1),
        (front("description:"), "no-description", 3),
        (front("Description: Sorts"), "no-description", 3),
        ("", "no-description", 1),
        ("---\nname: s\ndescription: x\n\n# Body\n", "unclosed-front-matter", 1),
        (
            "---\nname: s\ndescription: x\n\n# Body\nSome prose.\n\n---\nMore.",
            "unclosed-front-matter",
            1,
        ),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not-utf8", 1),
    ],
)
def test_a_broken_skill_is_refused_alone_with_its_line(ws, content, code, line):
    ws.write("s/SKILL.md", content)
    ws.skill("fine")
    snapshot = ws.load()
    assert standings(snapshot) == [("fine", "hinted"), ("s", "refused")]
    assert [(f.severity, f.code, f.line) for f in snapshot.findings] == [("error", code, line)]


@pytest.mark.parametrize("name", ["skill.md", "SKILL.MD", "SKILL.md.txt"])
def test_a_near_miss_is_never_silent(ws, name):
    ws.write(f"s/{name}", CLEAN)
    assert (standings(ws.load()), codes(ws.load())) == ([("s", "refused")], ["near-miss"])


@pytest.mark.parametrize("name", ["My_Skill", "a--b", "x" * 65])
def test_a_name_against_the_spec_is_admitted_with_a_warning(ws, name):
    ws.skill(name)
    assert (standings(ws.load()), codes(ws.load())) == ([(name, "hinted")], ["spec-name"])


def test_links_are_followed_dangling_ones_named_and_loops_harmless(ws, tmp_path):
    outside = type(ws)(tmp_path / "outside")
    (ws / "folder").symlink_to(outside.skill("folder").parent)
    (ws / "file").mkdir()
    (ws / "file/SKILL.md").symlink_to(outside.skill("file"))
    for link, target in {
        "gone": "nowhere",
        "up": "..",
        "here": ".",
        "self": "self",
        "folder/back": ws.path,
    }.items():
        (ws / link).symlink_to(target)
    snapshot = ws.load()
    assert standings(snapshot) == [("file", "hinted"), ("folder", "hinted")]
    assert [(f.code, os.path.basename(f.file)) for f in snapshot.findings] == [
        ("dangling-link", "gone"),
        ("dangling-link", "self"),
    ]


words = st.lists(
    st.sampled_from(
        ["a", "é", "7", " ", ":", "#", "'", '"', "[", "-", "\t", "\xa0", ",", "&", "\\"]
    )
)


@given(words.map("".join), words.map("".join), st.sampled_from(["", "'", '"']))
@settings(max_examples=600)
def test_the_shortcut_for_plain_front_matter_reads_as_yaml_does(a, b, quote):
    source = f"name: x{a[:2]}\ndescription: {quote}{b}{quote}\n"
    quick, full = FrontMatter(""), FrontMatter("")
    if _take_plain(quick, source, 2):
        assert (_take(full, source, 2), vars(full)) == (None, vars(quick))


fragments = st.sampled_from(
    [
        "---\n",
        "description",
        ": ",
        "\n",
        "  ",
        "- ",
        "[",
        "{",
        "'",
        '"',
        "&a ",
        "*a",
        "!",
        ">",
        "#",
        "?",
        "<<",
        "\x85",
        "\t",
        "x",
        "...\n",
        "%",
    ]
)


@given(
    st.binary(max_size=60)
    | st.lists(fragments).map(lambda parts: ("---\n" + "".join(parts) + "\n---\n").encode())
)
def test_any_bytes_give_an_entry_or_a_finding(ws, content):
    ws.write("s/SKILL.md", content)
    snapshot = ws.load()
    assert entry(snapshot, "s").admitted or snapshot.findings[0].severity == "error"


@pytest.mark.parametrize(("folder", "count"), [("skills", 233), ("faulty-skills", 7)])
def test_every_real_skill_is_admitted(data, folder, count):
    skills = [e for e in load(data / folder).entries if e.kind == "skill"]
    assert sum(skill.admitted for skill in skills) == len(skills) == count
