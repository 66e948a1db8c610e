"""Tool results that were sent as Python prints a value, and not as JSON."""

import re

from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import clip
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.model import Call, CallResult, Run, answer_text

_REPR = re.compile(
    # A dict, a list of strings, or rows from a database.
    r"([\[(]*\{('[^'\n]*'|\d+): .*|[\[(]+'[^'\n]*'(, .*|,)?|\[\(\d+,.*)[\])}]"
    # A dataclass, or an object with no repr of its own.
    r"|\[?[A-Z]\w*\(\w+=.*\)\]?|\[?<[\w.]+ object at 0x\w+>.*"
    # What `str` makes of a Pydantic model.
    r"|(\w+=[\w.]+ ){0,20}\w+='[^'\n]*' \w+=[^\n]*",
    re.DOTALL,
)
_NOT_PYTHON = re.compile(r"': (true|false|null)[,}]")
# These give whatever a program printed or a file holds.
_PASSES_TEXT_ON = re.compile(
    r"(?i)python|bash|shell|terminal|interpreter|(?<![a-z])(repl|exec|eval|cat)(?![a-z])"
    r"|(run|execute)_?(code|command|script|cell)|code_?exec|read_?file|^(read|execute|run)$"
)
_FIX = "Return `json.dumps(value)`, not `str(value)`."


def repr_in(result: str) -> str:
    """The Python repr that a result is, or else empty. Gemini's are inside an object."""
    text = result.strip()
    if text.startswith('{"') and "'" in text:
        wrapper = loaded(text)
        values = list(wrapper.values()) if isinstance(wrapper, dict) else []
        text = values[0] if len(values) == 1 and isinstance(values[0], str) else ""
    return text if _REPR.fullmatch(text) and not _NOT_PYTHON.search(text) else ""


class PythonReprs:
    """One note for each tool of a run. Each result is read once."""

    def __init__(self) -> None:
        self._by_tool: dict[str, Finding] = {}
        self._read: set[int] = set()

    def findings(self, run: Run, is_host: bool) -> list[Finding]:
        """Of a host's tools, only those from MCP servers are the user's."""
        new = [
            call
            for call in run.calls
            if call.seq not in self._read
            and call.result is CallResult.OK
            and call.turn < len(run.turns) - 1
        ]
        self._read.update(call.seq for call in new)
        names = {call.name for call in new}
        names = {name for name in names if not _PASSES_TEXT_ON.search(name)}
        if is_host:
            names = {name for name in names if name.startswith("mcp_")}
        wanted = [call for call in new if call.name in names]
        for call, result in zip(wanted, run.fetch([c.answered_at for c in wanted]), strict=True):
            if call.name in self._by_tool:
                continue
            text = repr_in(answer_text(result))
            if text and (is_host or _was_sent(run, call, text)):
                message = f"the result of {call.name} is a Python repr, not JSON: {clip(text, 80)}"
                line = call.line if is_host else run.turns[call.turn + 1].line
                self._by_tool[call.name] = Finding(
                    Severity.NOTE, "python-repr", run.file, line, message, _FIX, None, (call.name,)
                )
        return list(self._by_tool.values())


def _was_sent(run: Run, call: Call, text: str) -> bool:
    """Whether the model got this text. A trace may have its own repr of what a tool returned."""
    following = run.turns[call.turn + 1]
    if run.exchange_at(following):
        return True
    (recorded,) = run.requests([following])
    results = (b.text for b in recorded.request.blocks if b.role == "tool") if recorded else ()
    return any(repr_in(result) == text for result in results)
