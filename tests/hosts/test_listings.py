def fates(cli, ws, host, *flags):
    return {row["name"]: row[host] for row in cli("hosts", ws, "--json", *flags).json["skills"]}


def line(ws, name, about=""):
    return f"- {name}: {about}{' ' * bool(about)}(file: {ws}/{name}/SKILL.md)\n"


def test_within_budget_only_the_caps_cut(ws, cli):
    ws.skill("short", "One. Two.")
    ws.skill("long", "x" * 1500 + "\nwhen_to_use: " + "y" * 100)
    ws.skill("manual", "Hidden.\ndisable-model-invocation: true")
    claude, codex = fates(cli, ws, "claude-code"), fates(cli, ws, "codex")
    assert {name: (f["status"], len(f["lost"])) for name, f in claude.items()} == {
        "short": ("whole", 0),
        "long": ("cut", 1601 - 1536),
        "manual": ("left out", 7),
    }
    assert (codex["long"]["lost"], codex["manual"]["status"]) == ("x" * (1500 - 1021), "whole")
    assert fates(cli, ws, "shelfscope")["short"]["lost"] == "Two."


def test_over_budget_claude_code_is_at_risk_by_an_exact_amount_never_a_guess(ws, cli):
    for n in range(10):
        ws.skill(f"s{n}", "x" * 1000)
    found = fates(cli, ws, "claude-code").values()
    assert {(f["status"], f["note"].split()[0]) for f in found} == {
        ("at risk", f"{10 * 7 + 2000:,}")
    }
    ws.config("[hosts]\ncontext_window = 1_000_000")
    assert {f["status"] for f in fates(cli, ws, "claude-code").values()} == {"whole"}


def test_codex_deals_characters_round_robin(ws, cli):
    names = [f"s{n}" for n in range(9)]
    ws.skill("a", "Tiny")
    for name in names:
        ws.skill(name, "x" * 1000)
    left = 8000 - len(line(ws, "a", "Tiny")) - sum(len(line(ws, name)) + 1 for name in names)
    found = fates(cli, ws, "codex")
    assert found["a"]["status"] == "whole"
    assert [1000 - len(found[name]["lost"]) for name in names] == [
        left // 9 + (n < left % 9) for n in range(9)
    ]


def test_codex_leaves_skills_out_when_names_alone_do_not_fit(ws, cli):
    for name in "abc":
        ws.skill(name)
    tokens = -(-len(line(ws, "a")) // 4)
    found = fates(cli, ws, "codex", "--context-window", 2 * tokens * 50)
    assert [f["status"] for f in found.values()] == ["name only", "name only", "left out"]
    assert "rules as of 20" in cli("hosts", ws).out


def test_malformed_front_matter_is_at_risk_in_other_hosts(ws, cli):
    ws.skill("s", "Use when: sowing")
    found = [fates(cli, ws, host)["s"]["status"] for host in ("shelfscope", "claude-code", "codex")]
    assert found == ["whole", "at risk", "at risk"]


def test_each_host_settles_a_clash_of_names_in_its_own_way(ws, cli):
    ws.skill("a/same", "First.")
    ws.skill("b/same", "Second.")
    rows = cli("hosts", ws, "--json").json["skills"]
    assert [(row["claude-code"]["status"], row["codex"]["status"]) for row in rows] == [
        ("left out", "whole"),
        ("whole", "whole"),
    ]
