"""Finds the placeholders of a template that were left unfilled in a prompt's text.

A false alarm costs more than a miss, so code, JSON, examples and talk of templates are passed over.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

_NAME = r"[^\W\d]\w{0,60}"
_PATH = rf"""{_NAME}(?:[.-]\w{{1,60}}|\[['"]?\w{{1,60}}['"]?\]){{0,8}}"""
_PLACEHOLDER = re.compile(
    # Jinja, Handlebars, Mustache, Go and Semantic Kernel, but not `${{ x }}`, JSX or a path.
    rf"(?<![$={{/\\])\{{\{{\{{?[-~]? ?[.$]?(?!else\b|end\b){_PATH}(?: ?\|[^{{}}\n]{{1,60}})?"
    r" ?[-~]?\}\}\}?"
    rf"|\{{\{{~?#(?:if |each |unless |with )?{_PATH} ?\}}\}}"
    r"|\{%-? ?(?:if|for|include) [^%\n]{1,120}%\}"
    rf"|<%[=-] ?@?{_PATH} ?-?%>"
    rf"|(?<![\w/\\=])[$#]\{{{_PATH}\}}(?![/\w])"
    rf"|%\({_NAME}\)[sdrf]"
    # What JavaScript and Python print for a value that was never turned into text.
    r"|\[object (?:Object|Promise)\]"
    r"|<(?:coroutine object|generator object|function|[\w.]{1,80} object) [\w.<> ]{0,80}at 0x\w+>"
    # Python's `format` and `Template`, but not a URL's path, LaTeX or a price.
    rf"|(?P<weak>(?<![\w/\\{{}}$=^@.:\]-])\{{(?=[\w.]{{3}}){_PATH}(?:![rs])?(?::[,.\d]+[df%]?)?\}}"
    r"(?![/\w{}-]|\.\w)"
    r"|(?<![\w/\\$=])\$[a-z]{2,30}(?:_[a-z]{1,30})+(?![\w/$({\[-]))"
)
_MAY_HAVE_ONE = re.compile(r"\{|%\(|<%|\[object | at 0x|\$[a-z]")
_FENCE = re.compile(r"[\s>*-]*(`{3,}|~{3,})(.*)")
_HEADING = re.compile(r"\s*(#{1,6}) \S")
_EXAMPLE_TAG = re.compile(
    r"<(/?)(?:\w+[_-])?(?:examples?|template|format|code|pre|script|style)"
    r"(?:[_-]?\d+)?(?: [^<>]*)?>"
)
_QUOTED = re.compile(r"""(`+).+?\1|"[^"]*"|“[^”]*”|(?<!\w)'[^']*'(?!\w)""")
_CODE = re.compile(
    r"""^\s*(?:(?:def|class|return|const|let|var|import|from|function|echo|export|cd|curl|git|npm"""
    r"""|docker|kubectl|sudo|rm|cp|mv|ls|cat|mkdir|pip|python3?|printf?|RUN|ENV|FROM|SELECT|WHERE"""
    r"""|INSERT|UPDATE|GET|POST|PUT|PATCH|DELETE) """
    r"""|\$ |#!|//|>>> |\[ -\w |[\w.\[\]]+ ?[+:]?= ?\S)"""
    r"""|^(?:\s+|\s*- )[a-z][\w.-]*:(?: |$)|^\s*[}\])]+[,;]?\s*$|[)}"'];\s*$|[{(\[]\s*$"""
    r"""|["'][\w$-]+["'] ?: ?["'\d\[{tfn]|\bf["']|\w\((?:["'`{]|\))|\w=["'{$]| => | && | --[a-z]"""
    r"""|\\[a-z]+\{|</?(?:div|span|p|a|li|ul|td|tr|h[1-6]|button|body|html|b|[A-Z][a-z]\w*)[ >]"""
)
# Words that make the lines around them talk of templates.
_OF_TEMPLATES = re.compile(
    r"(?i)placeholder|templat|jinja|handlebars|mustache|interpolat|substitut|f-string|\bbraces\b"
    r"|curly|merge (?:tag|field)|\bvariables?\b|\bsyntax\b|\bliteral|\bverbatim\b|\bunfilled\b"
)
# Words that make the rest of their sentence, or the lines that they introduce, an example.
_OF_EXAMPLES = re.compile(
    r"(?i)\b(?:format(?:s|ted)?|examples?|e\.g|such as|for instance|pattern|the form|this form"
    r"|(?<!would )(?<!'d )like|structure|shape|layout|convention|snippet|regex|notation"
    r"|(?:reply|respond|answer|output|write|say|print|report|return)"
    r"(?: only| exactly)?(?: with| as)?:"
    r"|(?:reply|respond|end|start|begin) with|replac\w+|fill(?:ed|s)? in)(?!\w)"
)
# Words about what a placeholder does, in the same sentence as one.
_OF_BEHAVIOUR = re.compile(
    r"(?i)\b(?:render\w*|escap\w+|expand\w*|replac\w+|stands? for|means?|shows? up|appears?"
    r"|prints?|displays?|why (?:do|does|is|am)|(?:if|when) you see|as[ -]is|unchanged|intact)\b"
)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?] ")
_SHELL_VARIABLE = re.compile(
    r"\$\{(?:HOME|PATH|USER|PWD|SHELL|[A-Z_]*_(?:DIR|ROOT|HOME|PATH|KEY|TOKEN)|workspace\w+)\}"
)
# In a text with a shell script that is not fenced, `$name` and `${name}` are the script's own.
_SHELL_SCRIPT = re.compile(r"(?m)^#!/|; (?:then|do)\s*$|^[ \t]*(?:fi|esac|done)\s*$")
# Only this many uses of placeholders are judged in one text.
_MOST_JUDGED = 200
# How much of a long line is read on each side of a placeholder.
_REACH = 400


class Placeholder(NamedTuple):
    """A placeholder as it is written, and the line of the text that has it."""

    text: str
    line: str
    # Whether its syntax, such as `{name}`, is also common in ordinary writing.
    is_weak: bool = False


def unfilled_placeholders(text: str) -> list[Placeholder]:
    """The first use of each. One that the text also explains or quotes is left out."""
    if not (_MAY_HAVE_ONE.search(text) and _PLACEHOLDER.search(text)):
        return []
    found: dict[str, Placeholder] = {}
    explained = set()
    has_script = bool(_SHELL_SCRIPT.search(text))
    uses = (
        (match, is_passed_over)
        for line, is_passed_over in _lines(text)
        for match in _PLACEHOLDER.finditer(line)
        if not (has_script and match[0].startswith("$"))
    )
    for match, is_passed_over in islice(uses, _MOST_JUDGED):
        if _is_mentioned(match):
            explained.add(match[0])
        elif not (is_passed_over or _is_in_code(match)):
            around = "".join((_before(match), match[0], _after(match))).strip()
            found.setdefault(match[0], Placeholder(match[0], around, bool(match["weak"])))
    return [each for each in found.values() if each.text not in explained]


def _before(match: re.Match[str]) -> str:
    return match.string[max(match.start() - _REACH, 0) : match.start()]


def _after(match: re.Match[str]) -> str:
    return match.string[match.end() : match.end() + _REACH]


def _is_mentioned(match: re.Match[str]) -> bool:
    """Whether its sentence speaks of the placeholder, or gives it as an example."""
    before = _SENTENCE_END.split(_before(match))[-1]
    after = _SENTENCE_END.split(_after(match))[0]
    if before.endswith("`") and after.startswith("`") and not before.endswith("```"):
        return True
    sentence = f"{before} {after}"
    if _OF_TEMPLATES.search(sentence) or _OF_BEHAVIOUR.search(sentence):
        return True
    return bool(_OF_EXAMPLES.search(before))


def _is_in_code(match: re.Match[str]) -> bool:
    """Whether its line is code, or it is inside a longer quotation."""
    before, after = _before(match), _after(match)
    line = f"{before}X{after}"
    if _SHELL_VARIABLE.fullmatch(match[0]) or _CODE.search(line):
        return True
    for quoted in _QUOTED.finditer(line):
        if quoted.start() < len(before) < quoted.end():
            return quoted[0].strip("\"'“”") != "X"
    return False


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line of prose, and whether it belongs to a template, an example or a block of code."""
    example_level = 0
    is_introduced = False
    for paragraph in _paragraphs(text):
        starts = [_PLACEHOLDER.sub("X", line[:_REACH]) for line in paragraph]
        code_lines = sum(bool(_CODE.search(start)) for start in starts)
        is_code = code_lines >= 2 and 2 * code_lines >= len(paragraph)
        is_example = is_introduced
        for line, start in zip(paragraph, starts, strict=True):
            is_of_templates = bool(_OF_TEMPLATES.search(start))
            names_example = is_of_templates or bool(_OF_EXAMPLES.search(start))
            if heading := _HEADING.match(line):
                level = len(heading[1])
                if not example_level or level <= example_level:
                    example_level = level if names_example else 0
            yield line, is_code or is_example or is_of_templates or bool(example_level)
            is_introduced = names_example and line.rstrip(" *\r").endswith(":")
            is_example = is_example or is_introduced or is_of_templates


def _paragraphs(text: str) -> Iterator[Sequence[str]]:
    """The lines of each paragraph. A fenced block or a tagged example is one empty line."""
    paragraph: list[str] = []
    fence = ""
    is_tagged = False
    for line in text.split("\n"):
        marker = _FENCE.match(line)
        if fence:
            if marker and marker[1].startswith(fence) and not marker[2].strip():
                fence = ""
                yield [""]
            continue
        if marker and "`" not in marker[2]:
            fence, line = marker[1], ""
        tags = _EXAMPLE_TAG.findall(line)
        if tags or is_tagged:
            is_tagged = tags[-1] != "/" if tags else is_tagged
            line = ""
        if line.strip():
            paragraph.append(line)
        elif paragraph:
            yield paragraph
            paragraph = []
    if paragraph:
        yield paragraph
