"""The code of every finding, as docs/findings.md lists them."""

from shelfscope.base.errors import nearest

_LISTED = """
alias-explosion ambiguous-name bad-config bad-json bad-line bad-name bad-schema bad-server
bad-tool bad-yaml broken-chain byte-order-mark cache-break city-tools comment-in-description
dangling-link disclosed-as-dashes door-replaced empty-reading-room hidden-characters
hides-built-in host-cuts host-drops host-hides incomplete-list lenient-yaml long-description
lookalike-characters misfit-arguments misplaced-skill missing-file missing-manifest missing-path
missing-shelf near-miss no-description no-front-matter no-schema no-tool-description no-tools
not-a-file not-a-manifest not-a-run not-offered not-on-a-shelf not-utf8 null-field orphan-result
over-budget plugin-path probe-failed provider-count provider-name provider-schema reader-failed
repeated-failure repeated-key same-description scan-limit schema-as-string schema-root-type
server-failed server-missing server-noise shadowed skill-hidden spec-description spec-name
syntax-in-description text-above-front-matter too-deep too-large tool-clash tool-orders
unanswered-call unclosed-front-matter unreadable vague-description wrong-folder wrong-type
city-rules newer-city no-model probe-skipped built-in-tool
cache-marks empty-content missing-thinking provider-error repeated-system unknown-spans
bad-hook instructions-not-sent misspelt-key no-instructions
cut-off blocked system-lost history-repeated never-cached placeholder python-repr duplicate-result
no-usage
"""
CODES = frozenset(_LISTED.split())


def code_advice(unknown: str) -> str:
    """What to do about a code that does not exist."""
    for close in nearest(unknown, CODES, limit=1):
        return f"Did you mean {close!r}?"
    return "Use a code that `shelfscope check` prints."
