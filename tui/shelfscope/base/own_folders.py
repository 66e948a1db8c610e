"""Where shelfscope keeps its own files. platformdirs is slow to import, so it is done on use."""

import os


def in_cache(*path: str) -> str:
    """A path in the user's cache folder, for what can always be deleted."""
    from platformdirs import user_cache_dir

    return os.path.join(user_cache_dir("shelfscope", appauthor=False), *path)


def in_state(*path: str) -> str:
    """A path in the user's state folder, for what must last."""
    from platformdirs import user_state_dir

    return os.path.join(user_state_dir("shelfscope", appauthor=False), *path)
