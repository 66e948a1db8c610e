"""Seeded workspaces with the faults that real ones have.

Each description starts and ends with a word of its own, so a request can be judged by looking for
those words, with none of the product's code.
"""

import json
import random
from pathlib import Path
from typing import NamedTuple

PROJECT_ROOTS = (
    ".claude/skills",
    ".agents/skills",
    ".codex/skills",
    ".gemini/skills",
    ".opencode/skills",
)
HOME_ROOTS = (
    ".claude/skills",
    ".agents/skills",
    ".codex/skills",
    ".gemini/skills",
    ".config/opencode/skills",
)
CLEAN = "---\nname: {name}\ndescription: {text}\n---\nBody.\n"
FORMS = [
    *[CLEAN] * 12,
    "\ufeff" + CLEAN,
    "\n" + CLEAN,
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("{text}", '"{text}"'),
    CLEAN.replace("{text}", ">\n  {text}"),
    CLEAN.replace("{text}", "|-\n  {first}\n  {rest}"),
    CLEAN.replace("{text}", "{first} Use when: {rest}"),
    CLEAN.replace("{text}", "[{first}] {rest}"),
    CLEAN.replace("{text}", "{first} <b> & 画面 {rest}"),
    CLEAN.replace("{text}", "{first} " + "word " * 400 + "{rest}"),
    CLEAN.replace("{text}", '"{text}'),
    CLEAN.replace("{text}", "{text}\ndescription: {text}"),
    CLEAN.replace("{text}", "{text}\ndisable-model-invocation: true"),
    CLEAN.replace("{text}", "{text}\npaths: '*.glaze'"),
    CLEAN.replace("{text}", "{text}\nargument-hint: [a] [b]"),
    CLEAN.replace("{text}", "{text}\nmetadata:\n  version: 1.10\n  made: 2026-01-01"),
    CLEAN.replace("{text}", "{text}\nmetadata:\n\tauthor: x"),
    CLEAN.replace("name: {name}", "name: {name}-other"),
    CLEAN.replace("name: {name}\n", ""),
    CLEAN.replace("description: {text}\n", "").replace("Body.", "{text}"),
    CLEAN.replace("---\nBody.", "\nBody goes on here."),
    "# {text}\n",
]
LAYOUTS = [
    *["{name}/SKILL.md"] * 14,
    "group/{name}/SKILL.md",
    "{name}/skill.md",
    "{name}.md",
    ".{name}/SKILL.md",
]


class Skill(NamedTuple):
    file: Path
    name: str
    first: str
    last: str


def build(ws, home, seed, count, words=6):
    rng, skills = random.Random(seed), []
    ws.git("init", "-q")

    def write(folder, path, name, form):
        first, last = f"Q{len(skills)}a", f"Q{len(skills)}z"
        rest = "fires pots " * rng.randint(1, words) + last
        if not (folder / path).exists():
            text = form.format(name=name, first=first, rest=rest, text=f"{first} {rest}")
            skills.append(Skill(folder.write(path, text), name, first, last))

    for n in range(count):
        folder, roots = rng.choice([(ws, PROJECT_ROOTS), (home, HOME_ROOTS)])
        name = rng.choice(skills).name if skills and rng.random() < 0.03 else f"sk{n}x"
        write(
            folder,
            f"{rng.choice(roots[:2] * 2 + roots)}/{rng.choice(LAYOUTS).format(name=name)}",
            name,
            rng.choice(FORMS),
        )
    for n, root in enumerate(PROJECT_ROOTS):
        for kind in ("folder", "file"):
            name = f"link{n}{kind}"
            write(ws, f"library/{name}/SKILL.md", name, CLEAN)
            link, target = ws / root / name, skills[-1].file.parent
            if kind == "file":
                link, target = link / "SKILL.md", target / "SKILL.md"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
    for n in range(2):
        for base, manifest, values in (
            (f"market/kit{n}", ".claude-plugin/plugin.json", {}),
            (f".codex/plugins/cache/shop/kit{n}/1.0.0", ".codex-plugin/plugin.json", {}),
            (f".gemini/extensions/kit{n}", "gemini-extension.json", {"version": "1"}),
        ):
            home.write(f"{base}/{manifest}", {"name": f"kit{n}", **values})
            name = f"plug{len(skills)}x"
            write(home, f"{base}/skills/{name}/SKILL.md", name, CLEAN)
    plugins = [{"name": f"kit{n}", "source": f"./kit{n}"} for n in range(2)]
    home.write(
        "market/.claude-plugin/marketplace.json",
        {"name": "shop", "owner": {"name": "shop"}, "plugins": plugins},
    )
    market = str(home / "market")
    known = {
        "source": {"source": "directory", "path": market},
        "installLocation": market,
        "lastUpdated": "2026-01-01T00:00:00Z",
    }
    home.write(".claude/plugins/known_marketplaces.json", {"shop": known})
    off = rng.choice(skills[: count // 2]).name
    home.write(
        ".claude/settings.json",
        {"enabledPlugins": {"kit0@shop": True, "kit1@shop": False}, "skillOverrides": {off: "off"}},
    )
    home.write(
        ".codex/config.toml",
        f"[features]\nomit_skill_descriptions = {json.dumps(seed % 3 == 0)}\n"
        '[plugins."kit0@shop"]\n[plugins."kit1@shop"]\nenabled = false\n'
        f'[[skills.config]]\nname = "{off}"\nenabled = false\n',
    )
    home.write(".gemini/extensions/extension-enablement.json", {"kit1": {"overrides": ["!/*"]}})
    home.write(".gemini/settings.json", f'{{"skills": {{"disabled": ["{off}"]}} // a comment\n}}')
    home.write(".config/opencode/opencode.json", {"permission": {"skill": {off: "deny"}}})
    return skills
