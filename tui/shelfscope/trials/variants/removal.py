"""Takes lines or tools out of a request's body, and leaves a request that a provider accepts."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from shelfscope.base.jsontext import Record, dig, record_of, records_of
from shelfscope.prompts.request import SentTool
from shelfscope.trials.variants.lines import Line, LineKind
from shelfscope.trials.variants.pointers import put, split, strings_in, value_at

# A user's message and a call's result must stay in the conversation, and must not be empty.
NO_TEXT = "(empty)"
_MESSAGE_LISTS = ("messages", "input", "contents")
_TOOL_SETTINGS = ("tool_choice", "parallel_tool_calls", "toolConfig", "tool_config")


def without_lines(body: Record, lines: Iterable[Line]) -> Record:
    """A copy of `body` without these lines of it."""
    of_string: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        of_string[line.pointer].append(line)
    pruner = _Pruner(body)
    for at, own in of_string.items():
        text = _text_without(value_at(body, at), own)
        if text.strip():
            put(pruner.body, at, text)
        else:
            _remove_string(pruner, at, own[0].kind)
    return pruner.finished()


def _text_without(text: str, lines: Sequence[Line]) -> str:
    """The text without these stretches. A line that has nothing left loses its line break too."""
    is_removed = bytearray(len(text))
    for line in lines:
        is_removed[line.start : line.end] = b"\1" * len(line.text)
    kept, start = [], 0
    for whole in text.split("\n"):
        marks = is_removed[start : start + len(whole)]
        if not any(marks):
            kept.append(whole)
        elif (rest := "".join(c for c, gone in zip(whole, marks, strict=True) if not gone)).strip():
            kept.append(rest)
        start += len(whole) + 1
    return "\n".join(kept)


def _remove_string(pruner: "_Pruner", at: str, kind: LineKind) -> None:
    """Remove a string that has no text left, along with whatever held only that string."""
    above, key = split(at)
    is_in_block = key == "text" and split(above)[1].isdigit() and "/response/" not in at
    block = above if is_in_block else at
    siblings = value_at(pruner.body, split(block)[0])
    is_listed = isinstance(siblings, list) and "/response/" not in at
    if kind is LineKind.DESCRIPTION:
        pruner.drop(at)
    elif is_listed and pruner.has_others(block):
        pruner.drop(block)
    elif kind is LineKind.SYSTEM:
        pruner.drop(_system_holder(at))
    else:
        put(pruner.body, at, NO_TEXT)


def _system_holder(at: str) -> str:
    """The pointer to the system message, or to the separate system prompt, that holds a string."""
    root = "/request" if at.startswith("/request/") else ""
    steps = at.removeprefix(root).split("/")
    return root + "/".join(steps[: 3 if steps[1] in _MESSAGE_LISTS else 2])


def without_tools(body: Record, tools: Collection[SentTool]) -> Record:
    """A copy of `body` without these tools of it. Earlier calls of them and their results stay."""
    pruner = _Pruner(body)
    for tool in tools:
        at = tool.pointer
        # A group of tools, such as a namespace, goes with its last tool.
        while not pruner.has_others(at) and split(split(split(at)[0])[0])[1].isdigit():
            at = split(split(at)[0])[0]
        pruner.drop(at)
    names = {name for tool in tools for name in (tool.name, tool.name.rpartition("__")[2])}
    _remove_references(pruner, {tool.name for tool in tools})
    result = pruner.finished()
    if tools:
        _mend_tool_settings(record_of(result.get("request")) or result, names)
    return result


def _remove_references(pruner: "_Pruner", names: Collection[str]) -> None:
    """Anthropic refuses a search result that refers to a tool which the request lacks."""
    for at, text in list(strings_in(pruner.body)):
        above, key = split(at)
        if key != "tool_name" or text not in names:
            continue
        if value_at(pruner.body, above).get("type") != "tool_reference":
            continue
        if pruner.has_others(above) or split(split(above)[0])[1] != "content":
            pruner.drop(above)
        else:
            put(pruner.body, above, {"type": "text", "text": NO_TEXT})


def _mend_tool_settings(body: Record, removed: Collection[str]) -> None:
    """Drop an empty list of tools, and any demand for a tool that is gone."""

    def is_removed(choice: Record) -> bool:
        name = choice.get("name") or dig(choice, choice.get("type", ""), "name")
        return isinstance(name, str) and name in removed

    if not body.get("tools"):
        body.pop("tools", None)
        if not any(item.get("tools") for item in records_of(body.get("input"))):
            for key in _TOOL_SETTINGS:
                body.pop(key, None)
    choice = record_of(body.get("tool_choice"))
    allowed = record_of(choice.get("allowed_tools")) or choice
    if "tools" in allowed:
        allowed["tools"] = [tool for tool in records_of(allowed["tools"]) if not is_removed(tool)]
    if is_removed(choice) or allowed.get("tools") == []:
        del body["tool_choice"]
    calling = record_of(dig(body, "toolConfig", "functionCallingConfig"))
    if names := calling.get("allowedFunctionNames"):
        calling["allowedFunctionNames"] = [name for name in names if name not in removed]
        if not calling["allowedFunctionNames"]:
            del body["toolConfig"]["functionCallingConfig"]


class _Pruner:
    """A copy of a body, and the values to drop from it. Pointers hold until it is finished."""

    def __init__(self, body: Record) -> None:
        # A body may hold one object in two places, and a deep copy would still share it.
        self.body: Record = json.loads(json.dumps(body))
        self._dropped: dict[str, set[str]] = defaultdict(set)

    def drop(self, at: str) -> None:
        above, step = split(at)
        self._dropped[above].add(step)

    def has_others(self, at: str) -> bool:
        """Whether the list that holds this item has another that is not dropped."""
        above, step = split(at)
        return len(value_at(self.body, above)) > len(self._dropped[above] | {step})

    def finished(self) -> Record:
        """The body without what was dropped."""
        holders = [(value_at(self.body, at), steps) for at, steps in self._dropped.items()]
        for holder, steps in holders:
            if isinstance(holder, list):
                holder[:] = _kept_items(holder, steps)
            else:
                for key in steps:
                    del holder[key]
        return self.body


def _kept_items(items: list[Any], dropped: Collection[str]) -> list[Any]:
    """The items that stay. A dropped item's cache mark moves to the one before it, or after it."""
    staying = [n for n in range(len(items)) if str(n) not in dropped]
    # A deferred tool is not part of the cached prefix, so it cannot have a mark.
    markable = [n for n in staying if isinstance(items[n], dict)]
    markable = [n for n in markable if not items[n].get("defer_loading")]
    for gone in sorted(map(int, dropped)):
        mark = record_of(items[gone]).get("cache_control")
        if mark and markable:
            heir = max((n for n in markable if n < gone), default=markable[0])
            items[heir].setdefault("cache_control", mark)
    return [items[n] for n in staying]
