"""A key has one meaning in the whole app, and the manual lists every key."""

import importlib
import pkgutil
import re
from collections import defaultdict
from pathlib import Path

from textual.dom import DOMNode

import shelfscope.app
from shelfscope.app.actions import pane_actions
from shelfscope.app.bindings import keys_of
from shelfscope.app.main import Shelfscope
from shelfscope.app.panes import PANES
from shelfscope.app.screens.dialog import Dialog

# These move about in whatever has the focus.
NAVIGATION = {"up", "down", "left", "right", "enter", "escape", "tab"}
SPELLINGS = {
    "plus": "+",
    "equals_sign": "=",
    "minus": "-",
    "slash": "/",
    "question_mark": "?",
    "greater_than_sign": ">",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
}


def all_bindings():
    """Each binding of each widget, dialog and pane, with the class that declares it."""
    for found in pkgutil.walk_packages(shelfscope.app.__path__, "shelfscope.app."):
        for owner in vars(importlib.import_module(found.name)).values():
            is_widget = isinstance(owner, type) and issubclass(owner, DOMNode)
            if is_widget and owner.__module__ == found.name:
                yield from ((owner, binding) for binding in vars(owner).get("BINDINGS", ()))


# The one meaning of each key that several widgets bind, as a pattern that its help must match.
SHARED = {
    "C": "^Copy ",
    "D": r"^Show the .*\bfiles?\b",
    "ctrl+t": "^Cancel ",
    "d": "^Show what .*edit.* change",
    "e": "^Edit ",
    "f": "^Find text ",
    "slash": "^Filter ",
    "space": "^Mark ",
    "x": "only .*problems",
    "y": "only your own files",
    "z": "^(Unfold or fold|Fold or unfold) ",
}


def by_key():
    """The bindings on each key, outside dialogs."""
    found = defaultdict(list)
    for owner, binding in all_bindings():
        if not issubclass(owner, Dialog):
            for key in set(keys_of(binding)) - NAVIGATION:
                found[key].append(binding)
    return found


def test_no_key_has_two_meanings():
    for key, bindings in by_key().items():
        described = [binding for binding in bindings if binding.tooltip]
        if key in SHARED:
            assert all(re.search(SHARED[key], each.tooltip) for each in described), described
        else:
            assert len(described) <= 1, f"{key} is taken: {described}"
        # A binding without help is only another way to an action that has some.
        actions = {binding.action for binding in described or bindings[:1]}
        assert {binding.action for binding in bindings} <= actions, bindings


def test_a_dialog_binds_letters_only_to_answer_to_close_or_to_copy():
    for owner, binding in all_bindings():
        if issubclass(owner, Dialog) and set(keys_of(binding)) - NAVIGATION:
            assert binding.action in ("yes", "dismiss", "dismiss(None)", "copy"), owner


def test_the_help_page_knows_every_key_that_has_a_description():
    listed = {action.owner for pane in PANES for action in pane_actions(pane)} | {Shelfscope}
    described = {owner for owner, binding in all_bindings() if binding.tooltip}
    assert described <= listed


def test_the_manual_lists_exactly_the_keys_that_the_app_has():
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\|[^|]*\|([^|]*)\|", page.partition("\n## Keys\n")[2], re.MULTILINE)
    written = re.findall("`(.+?)`", "".join(rows))
    documented = {key.lower() if len(key) > 1 else key for key in written}
    bound = {
        SPELLINGS.get(key, key)
        for _, binding in all_bindings()
        if binding.tooltip
        for key in set(keys_of(binding)) - NAVIGATION
    }
    assert documented - {"f5"} == bound
