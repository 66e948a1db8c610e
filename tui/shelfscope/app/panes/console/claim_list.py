"""The claims of the Console's run."""

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.app.widgets.page import Page
from shelfscope.calls.store import Claim

_MOST_SHOWN = 200


class ClaimList(Page):
    """Each claimed key, newest first. It is hidden while there is none."""

    def show_claims(self, claims: list[Claim]) -> None:
        self.display = bool(claims)
        self.set_title(f" claims so far: {len(claims):,} · each key lets one call run, once ")
        self.show(_row(claim) for claim in claims[::-1][:_MOST_SHOWN])


def _row(claim: Claim) -> Row:
    text = styled.line((f"call {claim.seq:<2} ", styled.MUTED), claim.key, "  ", claim.tool)
    return Row(text, styled.word(claim.outcome))
