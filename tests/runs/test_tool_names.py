import pytest

from shelfscope.hosts.tool_names import ToolNames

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
