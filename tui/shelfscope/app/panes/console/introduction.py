"""What the Console says while nothing has been sent."""

from collections.abc import Iterator

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.hosts import registry

_CALL_KEYS = (
    ("Enter", 'sends a call, such as  describe {"name": "mail"}'),
    ("Tab", "completes a tool's name, and then its arguments"),
    ("ctrl+r", "retries it under the same call number: a duplicate, so nothing runs"),
    ("ctrl+g", "sends it under the next call number: a new call, so it runs"),
    ("↑ ↓", "bring back earlier calls"),
)


def introduction(host: str | None, is_demo: bool) -> Iterator[Row | Text | None]:
    """The Console's two uses. Under a host, trying a message on it comes first."""
    if host is None:
        yield styled.heading("Call a tool as the model would")
        yield styled.line("A call first makes a claim: it stores a key that lets it run only once.")
        yield from (_key_row(key, text) for key, text in _CALL_KEYS)
        yield None
        yield styled.heading("Or try a message on a model")
        yield _key_row("Enter", "sends a message, such as  review my pull request")
        yield _key_row("", "You see which skill or tool the model picks, and how often.")
        return
    title = registry.title(host)
    yield styled.heading(f"Try a message on {title}")
    if is_demo:
        yield styled.line(
            f"The demo never sends a message to {title}. Outside it, this shows which skill or "
            "tool the host's model picks. To try one on a scripted model, press F3 until the "
            "Catalog is chosen."
        )
    else:
        yield styled.line(
            "Type what a user would say, such as  review my pull request  and press Enter. You "
            f"see which skill or tool {title}'s model picks, and how often. This spends tokens, "
            "so you are asked first."
        )
    yield None
    yield styled.heading("Or call a tool of one of its servers")
    yield _key_row("Esc, c", "connects a server")
    yield _key_row("Tab", "completes a tool's name, and then its arguments")
    yield _key_row("Enter", f"sends the call from here, without {title}")


def _key_row(key: str, text: str) -> Row:
    return Row(styled.line(text), lead=styled.padded(key, 9, "bold"))
