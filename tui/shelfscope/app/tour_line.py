"""What stands in the tour's bar."""

from rich.text import Text

from shelfscope.app import styled

_WELCOME = "shelfscope shows what a model is told. This takes a minute; every key works meanwhile."


def tour_line(number: str = "Tour:", words: str = _WELCOME, more: bool = True) -> Text:
    """With no arguments, the one before the first step."""
    following = styled.clickable(styled.line(("> next", "bold reverse")), "app.tour")
    return styled.line((f"{number} ", "bold"), words, " ", following if more else "")
