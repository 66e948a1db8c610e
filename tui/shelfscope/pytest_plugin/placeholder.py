"""Keeps the placeholder key from tests that ask whether there is a key.

A `skipif` is decided while its module is imported, when the placeholder is set for the clients
that are made at import. If it saw the placeholder, a live test would run where it used to skip.
"""

import contextlib
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from shelfscope.hosts.common import PLACEHOLDER_KEY


@contextlib.contextmanager
def hidden_from_test_code() -> Iterator[None]:
    """Make `os.getenv`, `os.environ.get` and `in` miss the placeholder, if test code calls them."""
    environ_class = type(os.environ)
    real_get: Callable[..., Any] = environ_class.get

    def get(environ: Any, key: Any, default: Any = None) -> Any:
        value = real_get(environ, key, default)
        is_placeholder = isinstance(value, str) and value == PLACEHOLDER_KEY
        return default if is_placeholder and _is_asked_by_test_code() else value

    def contains(environ: Any, key: Any) -> bool:
        return get(environ, key) is not None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(environ_class, "get", get)
        patch.setattr(environ_class, "__contains__", contains)
        yield


def _is_asked_by_test_code() -> bool:
    """Whether the caller is in a module that imports pytest, as one with a `skipif` must."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") in (__name__, os.__name__):
        frame = frame.f_back
    if frame is None or frame.f_globals.get("__package__") == __package__:
        return False
    return any(value is pytest or value is pytest.mark for value in frame.f_globals.values())
