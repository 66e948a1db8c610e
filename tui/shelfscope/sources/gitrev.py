"""Reads from git: a workspace as it was at a revision, and the earlier contents of files."""

import contextlib
import math
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import count
from shelfscope.sources.plan import is_within

_UNSHARED = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
_MOST_CHANGED_FILES = 200
_MOST_COMMITS = 20


class Revision(NamedTuple):
    """`paths` stand for the PATHs. Every path of the repository lies at `mirror` + that path."""

    paths: tuple[str, ...]
    mirror: str
    # What the user should know about the revision that was given, or nothing.
    note: str = ""


def git(folder: str, *args: str, index: str | None = None) -> str:
    """What git prints. Raises an AxError. A repository's own file monitor is never started."""
    return os.fsdecode(_output(folder, *args, index=index)).removesuffix("\n")


def _output(folder: str, *args: str, index: str | None = None) -> bytes:
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *args]
    env = os.environ | ({"GIT_INDEX_FILE": index} if index else {})
    try:
        done = subprocess.run(command, capture_output=True, env=env)
    except OSError:
        raise AxError(E_CONFIG, "read from git", "git cannot be run", "Install git.") from None
    if done.returncode:
        recovery = "Give a revision of the repository that holds PATH, such as HEAD or main."
        raise AxError(
            E_CONFIG, "read from git", Redactor()(os.fsdecode(done.stderr).strip()), recovery
        )
    return done.stdout


def earlier_contents(folder: str, time: float, size_limit: int) -> dict[str, list[bytes]]:
    """What git has of each file below `folder` that changed after `time`, in Unix seconds.

    The versions are those of the last commit before then, of HEAD and of the index, in that order.
    The paths start at `folder`. Raises an AxError if it is in no repository.
    """
    git(folder, "rev-parse", "--show-toplevel")
    # Each row is ":MODE MODE OLD-ID NEW-ID STATUS", and then a path.
    listing = ("--raw", "-z", "--relative", "--no-renames", "--ignore-submodules")
    outputs = []
    # A new repository has an index, but no commit.
    with contextlib.suppress(AxError):
        before = git(folder, "rev-list", "-1", f"--before=@{int(time)} +0000", "HEAD", "--")
        for commit in filter(None, (before, "HEAD")):
            outputs.append(git(folder, "diff-index", *listing, commit, "--"))
    outputs.append(git(folder, "diff-files", *listing))
    blobs: dict[str, dict[str, None]] = {}
    for output in outputs:
        fields = output.split("\0")
        for row, path in zip(fields[::2], fields[1::2], strict=False):
            if row.startswith(":100") and _modified(os.path.join(folder, path)) >= time:
                blobs.setdefault(path, {})[row.split()[2]] = None
    newest_first = sorted(blobs, key=lambda path: -_modified(os.path.join(folder, path)))
    found: dict[str, list[bytes]] = {}
    for path in newest_first[:_MOST_CHANGED_FILES]:
        for blob in blobs[path]:
            if int(git(folder, "cat-file", "-s", blob)) <= size_limit:
                content = _output(folder, "cat-file", "blob", blob)
                found.setdefault(path, []).append(content)
    return found


def committed_contents(path: str) -> list[tuple[float, bytes]]:
    """The time and the content of a file's latest commits, oldest first. Raises an AxError."""
    folder, name = os.path.split(path)
    options = (f"-{_MOST_COMMITS}", "--timestamp", "--reverse")
    commits = git(folder, "rev-list", *options, "HEAD", "--", f":(literal){name}")
    found = []
    for time, commit in map(str.split, commits.splitlines()):
        # The commit may be one that deleted the file.
        with contextlib.suppress(AxError):
            found.append((float(time), _output(folder, "cat-file", "blob", f"{commit}:./{name}")))
    return found


def _modified(path: str) -> float:
    """When a file was last saved. One that is gone may have been deleted just now."""
    try:
        return os.path.getmtime(path)
    except OSError:
        return math.inf


def _check_out(repository: str, revision: str, into: str, index: str) -> None:
    """Through an index of its own, so that the repository's index and work tree are untouched."""
    os.makedirs(into, exist_ok=True)
    git(repository, *_UNSHARED, "read-tree", revision, index=index)
    git(repository, *_UNSHARED, "checkout-index", "--all", f"--prefix={into}/", index=index)
    for row in git(repository, "ls-files", "--stage", "-z", index=index).split("\0"):
        if row.startswith("160000 "):
            about, _, path = row.partition("\t")
            if os.path.exists(os.path.join(repository, path, ".git")):
                inner = os.path.join(repository, path)
                _check_out(inner, about.split()[1], os.path.join(into, path), index + "+")


def _listed(top: str, *args: str, index: str | None = None) -> set[str]:
    names = git(top, *_UNSHARED, *args, "-z", index=index).split("\0")
    return {name.rstrip("/") for name in names if name}


def _share_ignored_files(top: str, copy: str, paths: tuple[str, ...]) -> None:
    """They are in no revision, and so are no change. One that a PATH names is new."""
    for name in _listed(
        top, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    ):
        ignored, link = (os.path.normpath(os.path.join(side, name)) for side in (top, copy))
        is_behind_a_link = not is_within(os.path.realpath(link), copy)
        if not is_behind_a_link and not any(is_within(path, ignored) for path in paths):
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(link), exist_ok=True)
                os.symlink(ignored, link)


def _share_line_ends(top: str, copy: str, index: str) -> None:
    """A file in which git sees no change may still have come out with other line ends."""
    changed = _listed(
        top, "diff", "--name-only", "--no-renames", "--ignore-submodules", index=index
    )
    for name in _listed(top, "ls-files", index=index) - changed:
        now, then = (os.path.join(side, name) for side in (top, copy))
        with contextlib.suppress(OSError):
            if os.path.realpath(then) == os.path.normpath(then) and os.path.getsize(
                now
            ) != os.path.getsize(then):
                shutil.copyfile(now, then)


def _make_empty_folder(path: str, copy: str) -> None:
    """A file or a link may lie on the way to it. Nothing is written through such a link."""
    for above in reversed(Path(path).parents):
        if is_within(str(above), copy) and (above.is_symlink() or above.is_file()):
            above.unlink()
    os.makedirs(path)


def _object_id(top: str, revision: str, kind: str) -> str:
    try:
        return git(top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")
    except AxError as error:
        subject = f"the repository has no revision {revision!r}"
        raise AxError(E_CONFIG, error.action, subject, error.recovery) from None


def _merge_base(top: str, base: str, tip: str) -> str:
    """The commit that `base...tip` stands for. As in git, an empty side means HEAD."""
    commits = [_object_id(top, side or "HEAD", "commit") for side in (base, tip)]
    if commits[1] != _object_id(top, "HEAD", "commit"):
        subject = f"the new side is the work tree, and {tip} is not checked out"
        raise AxError(E_CONFIG, "read from git", subject, f"Check out {tip}, or give `{base}...`.")
    try:
        return git(top, "merge-base", *commits)
    except AxError as error:
        subject = f"{base} and HEAD have no common commit in this clone"
        recovery = "If the clone is shallow, run `git fetch --unshallow`."
        raise AxError(E_CONFIG, error.action, subject, recovery) from None


def _note_if_moved(top: str, revision: str) -> str:
    """What a branch gained after HEAD left it would look like HEAD's own deletions."""
    try:
        commit = _object_id(top, revision, "commit")
        gained = int(git(top, "rev-list", "--count", f"HEAD..{commit}"))
    except AxError:
        # It is a tree, or HEAD has no commit yet.
        return ""
    if not gained:
        return ""
    return (
        f"{revision} has moved: it has {count(gained, 'commit')} that HEAD lacks, whose changes "
        f"are shown here in reverse. `--git {revision}...` compares with the merge base."
    )


def _resolve(top: str, revision: str) -> tuple[str, str]:
    """The tree that `revision` stands for, and a note for the user."""
    base, three_dots, tip = revision.partition("...")
    if three_dots:
        return _object_id(top, _merge_base(top, base, tip), "tree"), ""
    base, two_dots, _ = revision.partition("..")
    if two_dots:
        recovery = f"Give `{base}...` for the merge base, or `{base}` for its newest commit."
        raise AxError(E_CONFIG, "read from git", f"{revision} is a range of commits", recovery)
    return _object_id(top, revision, "tree"), _note_if_moved(top, revision)


@contextlib.contextmanager
def at_revision(revision: str, paths: tuple[str, ...]) -> Iterator[Revision]:
    """Yields what stands for `paths` at `revision`. One that was absent is an empty folder.

    `BASE...` and `BASE...HEAD` mean the merge base of BASE and HEAD.
    """
    paths = tuple(map(os.path.realpath, paths))
    start = paths[0] if os.path.isdir(paths[0]) else os.path.dirname(paths[0])
    top = os.path.realpath(git(start, "rev-parse", "--show-toplevel"))
    tree, note = _resolve(top, revision)
    with tempfile.TemporaryDirectory(prefix="shelfscope-") as scratch:
        mirror = os.path.join(os.path.realpath(scratch), "root")

        def mirrored(path: str) -> str:
            return mirror + os.path.splitdrive(path)[1]

        index = os.path.join(scratch, "index")
        _check_out(top, tree, mirrored(top), index)
        _share_line_ends(top, mirrored(top), index)
        _share_ignored_files(top, mirrored(top), paths)
        # Hosts look upward as far as this.
        git(mirrored(top), "init", "--template=")
        # Relative paths and links may lead out of the repository, and must find what is there.
        folder = top
        while (parent := os.path.dirname(folder)) != folder:
            with contextlib.suppress(OSError):
                for name in set(os.listdir(parent)) - {os.path.basename(folder)}:
                    os.symlink(os.path.join(parent, name), os.path.join(mirrored(parent), name))
            folder = parent
        old = tuple(mirrored(path) if is_within(path, top) else path for path in paths)
        for path in old:
            if not os.path.lexists(path):
                _make_empty_folder(path, mirrored(top))
        yield Revision(old, mirror, note)
