"""One skill file to a SkillDoc."""

import os
import re
import unicodedata

from blake3 import blake3

from shelfscope.base.encoding import SAVE_AS_UTF8, decode, first_line_not_utf8
from shelfscope.base.errors import AxError, nearest
from shelfscope.base.files import SKILL_LIMIT, line_at, read_bytes
from shelfscope.base.findings import (
    Finding,
    Severity,
    Unreadable,
    first_hidden,
    from_os,
    hidden_warning,
    lookalike_notes,
    shown,
)
from shelfscope.base.text import clip, first_line
from shelfscope.catalog.entries import CatalogEntry, check_entry
from shelfscope.sources.formats.front_matter import FrontMatter, read_front_matter
from shelfscope.sources.skills.doc import SkillDoc

SKILL_FILE = "SKILL.md"

_LONGEST_NAME, _LONGEST_TEXT = 64, 1024
_LATE_FRONT_MATTER = r"(?m)^[^\S\n]*---[^\S\n]*\n(.*\n){0,20}?\s*description:"


def skill_name(file: str) -> tuple[str, bool]:
    """The skill's name, and whether it is a package. `file` is absolute and normalised."""
    *_, folder, base = file.rsplit(os.sep, 2)
    if base.lower().startswith("skill."):
        return from_os(folder), True
    return from_os(os.path.splitext(base)[0]), False


def near_miss(file: str) -> Finding:
    """The finding for `skill.md` and the like."""
    message = f"hosts look for exactly {SKILL_FILE}, and skip {os.path.basename(file)}"
    return Finding(Severity.WARNING, "near-miss", file, 1, message, f"Rename it to {SKILL_FILE}.")


def refused_skill(finding: Finding, *others: Finding) -> SkillDoc:
    """A skill that did not load, because of `finding`."""
    name = skill_name(finding.file)[0]
    return SkillDoc(name, finding.file, finding.line, None, False, (finding, *others))


def read_skill(file: str, root: str, carried: bool, by_first_line: bool) -> SkillDoc:
    """`root` is the workspace folder. A kept skill's address is relative to it."""
    name, is_package = skill_name(file)
    findings: list[Finding] = []
    try:
        data = read_bytes(file, SKILL_LIMIT)
        text = decode(data)
        if bad_line := first_line_not_utf8(data):
            message = "it is not UTF-8, so hosts drop it or garble its text"
            findings.append(
                Finding(Severity.WARNING, "not-utf8", file, bad_line, message, SAVE_AS_UTF8)
            )
        if hidden := first_hidden(text):
            findings.append(hidden_warning(hidden, "it", file, line_at(text, text.index(hidden))))
        matter = _front_matter(text, file, by_first_line)
        description = matter.text("description") if matter else ""
        if matter and not by_first_line:
            findings += matter.warnings
            if not description:
                raise _no_description(matter)
            disclosure, line = description, matter.lines["description"]
            findings += _against_spec(matter, name, disclosure, is_package)
        else:
            disclosure, line = _first_line(text)
            findings += _first_line_warnings(text, file, line, matter, by_first_line)
        check_entry("skill", name, disclosure)
    except Unreadable as error:
        return refused_skill(error.at(file), *findings)
    except AxError as error:
        return refused_skill(
            Finding(Severity.ERROR, "bad-name", file, 1, error.subject, error.recovery)
        )
    # The folder's name, or a YAML escape, can hold one that the file's text does not.
    if not hidden and (hidden := first_hidden(name + disclosure)):
        findings.append(hidden_warning(hidden, "its name or description", file, line))
    findings += lookalike_notes(disclosure, "its description", file, line)
    expansion, package = text, None
    if not carried:
        expansion = shown(file, root)
        if is_package:
            package = expansion.rpartition(os.sep)[0] or "."
    return SkillDoc(
        name,
        file,
        line,
        CatalogEntry(name, disclosure, expansion, blake3(data).hexdigest(), package),
        carried,
        tuple(findings),
        len(data),
        description,
        when_to_use=matter.text("when_to_use") if matter else "",
        for_model=not matter or matter.text("disable-model-invocation").lower() != "true",
    )


def _front_matter(text: str, file: str, by_first_line: bool) -> FrontMatter | None:
    """Broken front matter is no error if the disclosure comes from the first line."""
    try:
        return read_front_matter(text, file)
    except Unreadable:
        if by_first_line:
            return FrontMatter(file)
        raise


def _no_description(matter: FrontMatter) -> Unreadable:
    line = matter.lines.get("description", 1)
    fix = "Add `description:` with a sentence on what the skill does and when to use it."
    if close := nearest("description", matter.fields.keys() - {"description"}, cutoff=80):
        fix, line = f"Rename the key {close[0]!r} to `description`.", matter.lines[close[0]]
    return Unreadable("no-description", "the front matter has no description", fix, line)


def _first_line(text: str) -> tuple[str, int]:
    for number, line in enumerate(text.split("\n"), 1):
        if disclosure := line.strip().lstrip("#").strip():
            # A heading may be closed by marks too, but `C#` keeps its own.
            return re.sub(r"\s#+$", "", disclosure).rstrip(), number
    fix = "Write front matter with a `description`, then the skill's guidance."
    raise Unreadable("no-description", "the file is empty", fix)


def _first_line_warnings(
    text: str, file: str, line: int, matter: FrontMatter | None, by_first_line: bool
) -> list[Finding]:
    used = clip(first_line(text), 60)
    if by_first_line:
        if not matter:
            return []
        code, fix = "disclosed-as-dashes", "Start the file with a line that says what it does."
        message = (
            'under `disclosure = "first-line"` no front matter is read: the model is told `---`'
        )
    elif late := re.search(_LATE_FRONT_MATTER, text[:4096]):
        code, fix = "text-above-front-matter", "Make `---` the first line, with nothing before it."
        message = (
            f"text stands above the front matter at line {line_at(text, late.start())}, "
            f"so it is not read and the first line is used: {used!r}"
        )
    else:
        code, fix = "no-front-matter", "Start it with `---`, `name: …`, `description: …`, `---`."
        message = f"it has no front matter, so its first line is used: {used!r}"
    return [Finding(Severity.WARNING, code, file, line, message, fix)]


def _against_spec(
    matter: FrontMatter, name: str, description: str, is_package: bool
) -> list[Finding]:
    """Where the skill departs from the Agent Skills specification."""
    found = []

    def warn(code: str, key: str, message: str, fix: str, *subject: str) -> None:
        place = matter.file, matter.lines.get(key, 1)
        found.append(Finding(Severity.WARNING, code, *place, message, fix, subject=subject))

    name = unicodedata.normalize("NFC", name)
    declared = unicodedata.normalize("NFC", matter.text("name"))
    if (
        len(name) > _LONGEST_NAME
        or name != name.lower()
        or not all(map(str.isalnum, name.split("-")))
    ):
        message = f"the name {name!r} is against the Agent Skills spec"
        fix = "Use 1 to 64 lower-case letters, digits and single inner hyphens."
        warn("spec-name", "name", message, fix, name)
    if declared and declared != name:
        holder = "folder" if is_package else "file"
        message = f"its `name` is {clip(declared, 80)!r}, but it goes by its {holder}'s: {name!r}"
        fix = "Make them the same, as the Agent Skills spec requires."
        warn("spec-name", "name", message, fix, clip(declared, 80), name)
    elif not declared and is_package:
        message = "the front matter has no `name`, which the Agent Skills spec requires"
        warn("spec-name", "name", message, f"Add `name: {name}`.")
    if (length := len(description)) > _LONGEST_TEXT:
        message = f"the description has {length:,} characters; the Agent Skills spec allows 1,024"
        warn("spec-description", "description", message, "Move the detail into the body.")
        found[-1] = found[-1]._replace(size=length)
    return found
