import pytest

from shelfscope.catalog.tool_names import ToolNames, goes_by

NAMES = ToolNames(["my_kiln_fire", "fire", "glaze", "bash", "read"], doors=["read"])


@pytest.mark.parametrize(
    ("name", "ours"),
    [
        ("mcp__my-kiln__fire", "my_kiln_fire"),
        ("mcp_my-kiln_fire", "my_kiln_fire"),
        ("my-kiln_fire", "my_kiln_fire"),
        ("mcp__plugin_clay_my-kiln__fire", "my_kiln_fire"),
        ("mcp__other__glaze", "glaze"),
        ("mcp__shelfscope__read", "read"),
        ("mcp__files__read", "files_read"),
        ("mcp_read", "mcp_read"),
        ("Bash", "Bash"),
    ],
)
def test_a_hosts_name_maps_to_ours(name, ours):
    assert NAMES.our_name(name) == ours


def test_a_call_to_be_executed_must_name_the_right_server():
    assert NAMES.our_name("mcp__other__glaze", any_server=False) == "mcp__other__glaze"


@pytest.mark.parametrize(
    ("sent", "typed", "is_meant"),
    [
        ("mcp__my-kiln__fire", "fire", True),
        ("mcp__plugin_clay_my-kiln__fire", "my_kiln_fire", True),
        ("clay:glaze", "glaze", True),
        ("mcp__my-kiln__fire", "other_fire", False),
        ("misfire", "fire", False),
    ],
)
def test_a_user_may_leave_out_a_prefix(sent, typed, is_meant):
    assert goes_by(sent, typed) is is_meant
