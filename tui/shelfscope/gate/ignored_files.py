"""Asks git which files it ignores. A tracked file is never ignored, whatever .gitignore says."""

import os
import tempfile

from shelfscope.base.errors import AxError
from shelfscope.sources.gitrev import git

_LIST = ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")


def ignored_below(folder: str) -> set[str]:
    """The ignored files and folders, as absolute paths. It is empty if git cannot be run."""
    try:
        names = git(folder, *_LIST)
    except AxError:
        try:
            # Outside a repository, an empty one of our own makes git read the .gitignore files.
            with tempfile.TemporaryDirectory(prefix="shelfscope-") as scratch:
                git(scratch, "init", "--bare", "--template=")
                names = git(folder, f"--git-dir={scratch}", "--work-tree=.", *_LIST)
        except AxError:
            return set()
    return {os.path.normpath(os.path.join(folder, name)) for name in names.split("\0") if name}
