"""Names some of a run's turns in a sentence."""

from collections.abc import Sequence

_MOST_LISTED = 4


def turns_text(turns: Sequence[int]) -> str:
    """Such as "turn 2", "turns 2 and 3", "turns 2 to 9" or "12 turns from turn 2 on"."""
    first, last = turns[0], turns[-1]
    if len(turns) == 1:
        return f"turn {first}"
    if len(turns) > 2 and last - first + 1 == len(turns):
        return f"turns {first} to {last}"
    if len(turns) > _MOST_LISTED:
        return f"{len(turns):,} turns from turn {first} on"
    return f"turns {', '.join(map(str, turns[:-1]))} and {last}"
