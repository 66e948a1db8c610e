"""A skill of the workspace that is in no host's folder is judged as if it were installed."""

import os
from collections.abc import Container

from shelfscope.hosts.environment import Found, Place
from shelfscope.hosts.prediction import expected_skills
from shelfscope.sources.snapshot import Snapshot


def with_loose_skills(place: Place, snapshot: Snapshot, but: Container[str] = ()) -> Place:
    """`place` with those skills, less the files in `but`."""
    placed = {found.real for files in expected_skills(place).values() for found in files}
    docs = (doc for shelf in reversed(snapshot.workspace.shelves) for doc in shelf)
    files = [
        Found(doc.file, place.real_path(doc.file), (doc.name,), os.path.basename(doc.file))
        for doc in docs
        if doc.file not in but
    ]
    return place._replace(loose=tuple(found for found in files if found.real not in placed))
