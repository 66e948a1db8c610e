from shelfscope.analysis.checks.probe_findings import failed, skipped, superseded
from shelfscope.base.findings import Finding, Severity
from shelfscope.sources.plan import Probe


def test_a_later_run_replaces_a_probes_failure_unless_it_did_not_apply():
    tool, skill = (Probe("ask", "x", 1, "shelfscope.toml", line) for line in (1, 5))
    other = Finding(Severity.WARNING, "too-long", "shelfscope.toml", 1, "", "")
    earlier = [other, failed(tool, "missed", ""), failed(skill, "missed", "")]
    note = skipped(skill, "was skipped", "", Severity.NOTE)
    assert superseded(earlier, [note]) == [other, earlier[2], note]
