"""How often a real model picks the right tool, through the Catalog and with every tool in full.

python -m benchmarks.picks FORMAT:NAME [SAMPLES]

It sends requests to that model, at the address that `shelfscope try` would use.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.common import SHELFSCOPE
from shelfscope.trials.rate import Rate

SAMPLE_TOOLS = Path(__file__).parents[1] / "sample_shelves" / "tools"
# Model-labelled: each message, and the sample's tool that answers it.
MESSAGES = {
    "Email ops@example.org to say that the checkout is back up.": "mail_send",
    "What meetings do I have tomorrow?": "calendar_list",
    "Who last changed line 40 of cart.py?": "git_blame",
    "Open an issue titled 'Coupons are applied twice'.": "issue_create",
    "Roll the checkout service in production back to the previous version.": "deploy_rollback",
    "Show me the last five commits.": "git_log",
    "Find the mail from the bank about chargebacks.": "mail_search",
    "Is there already an issue about slow search?": "issue_search",
}
SETTINGS = """
[mode.catalog]
disclosure = "Help the user."
core = ["call", "describe", "read", "search", "status", "edit", "exec"]

[mode.full]
disclosure = "Help the user."
core = ["*"]
"""


def workspace(folder: Path) -> Path:
    """The sample's tools, with a mode that sends all of them in full and one that does not."""
    shutil.copytree(SAMPLE_TOOLS, folder / "tools")
    manifests = ""
    for file in sorted(SAMPLE_TOOLS.iterdir()):
        manifests += f'[[manifest]]\npath = "tools/{file.name}"\n'
        if file.stem in ("git", "mail"):
            manifests += f'label = "{file.stem}"\n'
    (folder / "shelfscope.toml").write_text(manifests + SETTINGS)
    return folder


def picks(folder: Path, mode: str, message: str, model: str, samples: int) -> Counter[str]:
    """How often each tool was picked. Samples with no call, and undecided ones, are counted too."""
    command = [SHELFSCOPE, "try", message, str(folder), "--mode", mode, "--model", model]
    command += ["--samples", str(samples), "--timeout", "900", "--json"]
    trial = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    counts = Counter({pick["name"] or "(no call)": pick["count"] for pick in trial["picks"]})
    return counts + Counter({"(undecided)": samples - counts.total()})


def main(model: str, samples: int) -> None:
    with tempfile.TemporaryDirectory(prefix="shelfscope-picks-") as scratch:
        folder = workspace(Path(scratch))
        for mode in ("full", "catalog"):
            right = 0
            for message, tool in MESSAGES.items():
                counts = picks(folder, mode, message, model, samples)
                right += counts[tool]
                print(f"{mode:8} {tool:16} {dict(counts)}", flush=True)
            print(f"{mode:8} in all: {Rate(right, samples * len(MESSAGES))}", flush=True)


main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 5)
