"""See what an agent's model is really told, and give your own agent a Catalog.

The public names are imported on first use, so that the program starts without them.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shelfscope.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Python asks for a submodule as an attribute before it imports it.
        if name.isidentifier() and not find_spec(f"{__name__}.{name}"):
            public = import_module("shelfscope.public")
            if name == "__all__" or name in public.__all__:
                return getattr(public, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *import_module("shelfscope.public").__all__})
