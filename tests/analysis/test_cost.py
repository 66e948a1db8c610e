import json

from shelfscope.analysis.advice.cost import cost


def test_a_turn_costs_the_tool_definitions_and_the_resident_segment(sample, cli):
    tools = json.dumps(cli("tools", sample).json, separators=(",", ":"), ensure_ascii=False)
    assert cost(sample.load()).turn == len((tools + cli("render", sample).out).encode())
