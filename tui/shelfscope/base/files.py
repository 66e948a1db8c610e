"""Reading one file within its limits, writing one safely, and parsing JSON with its lines."""

import contextlib
import errno
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import MAX_DEPTH, levels, repeated_keys

MIB = 1024 * 1024
SKILL_LIMIT = 4 * MIB
MANIFEST_LIMIT = 64 * MIB

_HEAD_BYTES = 4096
_OPEN_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")
_GAP = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


def _size_if_regular(path: str) -> int:
    """A FIFO or a device is refused unopened: opening one can block."""
    found = os.stat(path)
    if not stat.S_ISREG(found.st_mode):
        message = "it is a FIFO, a device or a folder, not a regular file"
        raise Unreadable("not-a-file", message, "Put a regular file here.")
    return found.st_size


def _unreadable(path: str, error: OSError) -> Unreadable:
    if os.path.islink(path) and not os.path.exists(path):
        return Unreadable("dangling-link", *dangling(path))
    fix = "Check that it exists and that you may read it."
    return Unreadable("unreadable", f"it cannot be read: {error.strerror}", fix)


def open_regular(path: str, buffering: int = -1) -> BinaryIO:
    """Open a regular file for reading. Raises Unreadable."""
    try:
        _size_if_regular(path)
        return open(path, "rb", buffering)
    except OSError as error:
        raise _unreadable(path, error) from None


def dangling(path: str) -> tuple[str, str]:
    """The message and the fix for a link that leads nowhere."""
    target = os.path.realpath(path)
    return f"it is a link that leads nowhere ({target})", "Fix the link, or remove it."


def read_bytes(path: str, limit: int) -> bytes:
    """The whole file. Raises Unreadable, at once if it is over `limit`."""
    try:
        length = _size_if_regular(path)
        if length > limit:
            message = f"it is {length:,} bytes, over the limit of {limit // MIB} MiB"
            raise Unreadable("too-large", message, "Split it into smaller files.")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise _unreadable(path, error) from None


class OutputKind(NamedTuple):
    """A kind of file that we write at a path which the user chooses."""

    # What a message calls it, such as "page".
    name: str
    # Whether the regular file at a path is one of this kind that we wrote, in any release.
    is_ours: Callable[[str], bool]
    # The permissions of a new file, before the umask.
    mode: int = 0o666


def head_of(path: str) -> bytes:
    """The start of a file, which is enough to tell most kinds apart."""
    with open(path, "rb") as file:
        return file.read(_HEAD_BYTES)


def is_stream(path: str) -> bool:
    """Whether `path` is a terminal, a pipe or the like, where writing replaces nothing."""
    if not os.path.exists(path):
        return False
    mode = os.stat(path).st_mode
    return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode) or bool(_OPEN_DESCRIPTOR.fullmatch(path))


def check_output(path: str, kind: OutputKind) -> None:
    """Raise an AxError unless `path` is new, empty, a stream, or a file of ours of this kind."""
    try:
        refusal = _why_not_written(path, kind)
    except OSError as error:
        refusal = f"{path}: {error.strerror}", "Give a file that you may read and write."
    if refusal:
        raise AxError(E_CONFIG, f"write the {kind.name}", *refusal)


def _why_not_written(path: str, kind: OutputKind) -> tuple[str, str] | None:
    """The reason and the fix, or None if `path` may be written."""
    if is_stream(path):
        return None
    if os.path.isdir(path) or not os.path.basename(path):
        return f"{path} names a folder", "Give the name of a file."
    if not os.path.exists(path):
        if os.path.islink(path):
            message, fix = dangling(path)
            return f"{path}: {message}", fix
        folder = os.path.dirname(path) or os.curdir
        if not os.path.isdir(folder):
            return f"the folder {folder} does not exist", "Create it, or give another path."
        if not os.access(folder, os.W_OK):
            return f"you may not write in the folder {folder}", "Give another path."
        return None
    if not os.path.isfile(path) or (os.path.getsize(path) and not kind.is_ours(path)):
        reason = f"{path} exists, and is not a {kind.name} that shelfscope wrote"
        return reason, f"It was left as it is. Give the name of a new file for the {kind.name}."
    if not (os.stat(path).st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        return f"{path} is read-only", "Make it writable, or give another path."
    return None


def write_output(path: str, data: bytes, kind: OutputKind) -> None:
    """Write a file that the user named, atomically, if `check_output` allows it.

    A command also calls `check_output` before its work, so that a refusal wastes none.
    """
    check_output(path, kind)
    if is_stream(path):
        with open(path, "ab") as stream:
            stream.write(data)
    else:
        replace_file(path, data, kind.mode)


def replace_file(path: str, data: bytes, mode: int = 0o666) -> None:
    """Write all of `data` or none of it, through a link, keeping the owner and the attributes.

    `mode` gives the permissions of a file that is new.
    """
    path = os.path.realpath(path)
    scratch = os.path.join(os.path.dirname(path), f".#{os.urandom(6).hex()}")
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if os.path.exists(path):
                _copy_attributes(path, scratch)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, path)
    except OSError as error:
        recovery = "Check that you own it and may write in its folder."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            recovery = "Free some space on its disk."
        raise AxError(E_CONFIG, f"write {path}", str(error.strerror), recovery) from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(scratch)


def _copy_attributes(source: str, target: str) -> None:
    old, new = os.stat(source), os.stat(target)
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        shutil.chown(target, old.st_uid, old.st_gid)
    shutil.copystat(source, target)


def line_at(text: str, position: int) -> int:
    """The line, from 1, that holds `position`."""
    return text.count("\n", 0, position) + 1


def too_deep(line: int = 1) -> Unreadable:
    """The refusal of a file that nests past the limit."""
    return Unreadable("too-deep", f"it nests deeper than {MAX_DEPTH} levels", "Flatten it.", line)


def check_depth(value: object) -> None:
    """Raise Unreadable if `value` nests past the limit."""
    try:
        for _ in levels(value):
            pass
    except ValueError:
        raise too_deep() from None


def syntax_fix(text: str, line: int, language: str) -> str:
    """What to do about a syntax error. It never quotes the line, which may hold a secret."""
    return common_mistake_fix(text, line, language) or f"Fix the {language} syntax on this line."


def common_mistake_fix(text: str, line: int, language: str) -> str | None:
    """The fix, if the syntax error at `line` has a cause that we recognise."""
    lines = text.split("\n", line)
    here = lines[min(line, len(lines)) - 1]
    if not text.strip():
        return "The file is empty: write it again, or delete it."
    if text.lstrip().startswith("```"):
        return "Remove the Markdown code fence (```) around it."
    # YAML takes one for text, and stumbles only on the next line.
    for number in (line, line - 1) if language == "YAML" else (line,):
        if "\xa0" in "".join(lines[number - 1 : number]):
            where = "this line" if number == line else "the line above"
            return f"Replace the no-break space (U+00A0) on {where} with a plain space."
    if set(here) & set("“”‘’"):
        return "Replace the curly quotes on this line with straight ones."
    if language == "JSON" and here.lstrip().startswith(("//", "/*", "#")):
        return "Remove the comment: JSON has none."
    if language == "YAML" and here.lstrip(" ").startswith("\t"):
        return "Indent with spaces: YAML allows no tab here."
    if language == "TOML" and re.search(r'"[^"]*\\[^"]*"', here):
        return "Put a value that holds backslashes in single quotes."
    return None


def parse_json(text: str) -> tuple[Any, list[tuple[str, int]]]:
    """The value, and each key that is given twice with the line of its second use."""
    repeated: list[str] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) < len(pairs):
            repeated.extend(repeated_keys(pairs))
        return made

    try:
        value = json.loads(text, object_pairs_hook=mapping)
    except json.JSONDecodeError as error:
        fix = syntax_fix(text, error.lineno, "JSON")
        if text[: error.pos + 1].rstrip("]} \n\t").endswith(",") and text[error.pos :][:1] in ",]}":
            fix = "Remove the trailing comma: JSON allows none after the last item."
        elif error.msg.startswith("Unterminated") and "\n" not in text[error.pos :]:
            fix = "The file ends inside a text. Close its quotes, or get the whole file again."
        message = f"it is not valid JSON: {error.msg} (column {error.colno})"
        raise Unreadable("bad-json", message, fix, error.lineno) from None
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        raise Unreadable("bad-json", "a number in it is too long", "Shorten it.") from None
    check_depth(value)
    return value, list(_repeats(text, json_start(text))) if repeated else []


def json_start(text: str) -> int:
    """Where the value of a JSON text begins."""
    return _skip(text, 0)


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def json_children(text: str, start: int) -> Iterator[tuple[str | int, int]]:
    """The key or index of each member of the valid JSON value at `start`, and where it begins."""
    if text[start] not in "{[":
        return
    position, index = _skip(text, start + 1), 0
    while text[position] not in "}]":
        key: str | int = index
        if text[start] == "{":
            key, end = _DECODER.raw_decode(text, position)
            position = _skip(text, end)
        yield key, position
        position, index = _skip(text, _DECODER.raw_decode(text, position)[1]), index + 1


def json_items(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Where each item of the valid JSON array at `start` begins, and on which line."""
    line, counted = 1, 0
    for _, position in json_children(text, start):
        line += text.count("\n", counted, position)
        counted = position
        yield position, line


def line_of_pointer(text: str, at: str) -> int:
    """The line of the value at a JSON pointer, or of as much of the pointer as exists."""
    position = json_start(text)
    for step in at.split("/")[1:]:
        children = json_children(text, position)
        position = next((start for key, start in children if str(key) == step), position)
    return line_at(text, position)


def _repeats(text: str, start: int) -> Iterator[tuple[str, int]]:
    seen = set()
    for key, position in json_children(text, start):
        if key in seen:
            yield str(key), line_at(text, position)
        seen.add(key)
        yield from _repeats(text, position)
