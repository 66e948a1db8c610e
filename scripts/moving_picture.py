"""Makes docs/loop.svg, the README's moving picture, from the real app on a copy of the sample.

It is one SVG of exported screens, which CSS shows in turn. So it has no script, fetches nothing,
and plays in an <img>. A viewer that does not animate shows the last screen.
"""

import asyncio
import html
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from shelfscope.app.themes import DARK_ANSI  # noqa: E402
from shelfscope.app.tour.loop_steps import BAD_RULE, GOOD_RULE  # noqa: E402
from shelfscope.app.tour.stage import RECORDING, RULES  # noqa: E402
from tests.app.driver import Driver, running  # noqa: E402
from tests.helpers import SAMPLE, Folder  # noqa: E402

COLUMNS, ROWS = 100, 27
# Rich draws a cell of this size, with a font of 20 pixels.
CELL_WIDTH, CELL_HEIGHT = 12.2, 24.4
MARGIN, TITLE_HEIGHT = 12, 104
WIDTH = round(COLUMNS * CELL_WIDTH + 2 * MARGIN)
HEIGHT = round(ROWS * CELL_HEIGHT + TITLE_HEIGHT + MARGIN)
# Each chapter's name, and the sentence under it.
CHAPTERS = (
    ("1. A bad run", "A mug arrived broken, and the agent cancelled the order."),
    ("2. Find the line", "W asks the model again with lines left out, and closes in on the cause."),
    ("3. Edit it", "e opens that line in your editor, and d shows what the request now says."),
    ("4. Try again", "T sends the same turn as it was recorded, and with your edit."),
)
SEARCH_SECONDS = 4
MOST_BYTES = 400_000
DESCRIPTION = (
    "shelfscope opens a run in which an agent cancelled an order, finds the line of the prompt "
    "that caused it, and shows the answers before and after an edit to that line."
)
# Rich's template, without its window, its fonts and the clipping of each row.
FRAME_FORMAT = "<style>{styles}</style>{backgrounds}<g>{matrix}</g>"


class Frame(NamedTuple):
    """One screen, as SVG elements."""

    chapter: int
    seconds: float
    drawing: str


def drawing_of(ui: Driver, name: str) -> str:
    """The screen as it is now. `name` keeps its styles apart from those of other screens."""
    console = Console(
        width=COLUMNS, height=ROWS, file=io.StringIO(), color_system="truecolor", record=True
    )
    app = ui.app
    screens = app._background_screens
    console.print(app.screen._compositor.render_update(True, screens, simplify=True))
    svg = console.export_svg(theme=DARK_ANSI, code_format=FRAME_FORMAT, unique_id=name)
    svg = re.sub(r' clip-path="[^"]*"| shape-rendering="crispEdges"', "", svg)
    return re.sub(r"<text[^>]*>(&#160;|\s)*</text>", "", svg).replace("&#160;", "\N{NBSP}")


async def frames_of_the_search(ui: Driver) -> list[Frame]:
    """One frame each time that the lines under suspicion become fewer."""
    await ui.press("W")
    search = await ui.until(lambda: ui.app.pane.run_view.loop.search)
    drawings: dict[tuple[object, ...], str] = {}
    while search.is_running:
        suspects = tuple(search.marks())
        await ui.pilot.pause(0.01)
        if suspects and suspects not in drawings and suspects == tuple(search.marks()):
            drawings[suspects] = drawing_of(ui, f"s{len(drawings)}")
    if len(drawings) < 2:
        sys.exit("The search was not seen to close in, so the picture was not saved.")
    return [Frame(1, SEARCH_SECONDS / len(drawings), each) for each in drawings.values()]


async def go_round_the_loop(sample: Folder) -> list[Frame]:
    frames: list[Frame] = []
    async with running(sample, (COLUMNS, ROWS), demo=str(sample / "hosts")) as ui:

        async def keep(chapter: int, seconds: float, *texts: str) -> None:
            await ui.sees(*texts)
            await ui.settles()
            frames.append(Frame(chapter, seconds, drawing_of(ui, f"f{len(frames)}")))

        ui.app.tour.display = False
        runs = await ui.app.show_pane("runs")
        await ui.until(lambda: runs.show_run(lambda run: run.file.endswith(RECORDING)))
        run = await ui.until(lambda: runs.run_view.found.run)
        runs.open_run(run.identity, 1, 1)
        await keep(0, 3.5, "cancel_order")
        frames += await frames_of_the_search(ui)
        await keep(1, 3, "◆ cause")
        sample.edit(RULES, BAD_RULE, GOOD_RULE)
        await keep(2, 1, "edited")
        await ui.press("d")
        await keep(2, 3, GOOD_RULE)
        await ui.press("escape", "T")
        await keep(3, 5.5, "cancel_order 5/5", "create_replacement 5/5")
    return frames


def title_of(chapter: int) -> Iterator[str]:
    """The four chapters in a row, with this one filled in, and its sentence."""
    width = (WIDTH - 2 * MARGIN) // len(CHAPTERS)
    for n, (words, _) in enumerate(CHAPTERS):
        x, state = MARGIN + n * width, "now" if n == chapter else "other"
        yield f'<rect class="{state}" x="{x + 4}" y="12" width="{width - 8}" height="40" rx="8"/>'
        yield f'<text class="{state}" x="{x + width // 2}" y="39">{html.escape(words)}</text>'
    yield f'<text class="says" x="{WIDTH // 2}" y="87">{html.escape(CHAPTERS[chapter][1])}</text>'


def animated(frames: list[Frame]) -> str:
    total, start = sum(frame.seconds for frame in frames), 0.0
    rules, groups = [], []
    for n, frame in enumerate(frames):
        end = start + frame.seconds
        rules.append(
            f"@keyframes show{n} {{ 0% {{ opacity: 0 }} {start / total:.2%} {{ opacity: 1 }} "
            f"{end / total:.2%}, 100% {{ opacity: 0 }} }}\n"
            f"#frame{n} {{ animation: show{n} {total:g}s step-end infinite }}"
        )
        groups.append(
            f'<g id="frame{n}" opacity="{int(frame is frames[-1])}">'
            f"{''.join(title_of(frame.chapter))}"
            f'<g transform="translate({MARGIN} {TITLE_HEIGHT})">{frame.drawing}</g></g>'
        )
        start = end
    newline = "\n"
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" xml:space="preserve">
<title>{DESCRIPTION}</title>
<style>
text {{ font: 20px Menlo, "DejaVu Sans Mono", Consolas, monospace }}
g g rect {{ shape-rendering: crispEdges }}
rect.now {{ fill: #e6edf3 }} rect.other {{ fill: #24292f }}
text.now, text.other {{ font: bold 21px sans-serif; text-anchor: middle }}
text.says {{ font: 24px sans-serif; text-anchor: middle; fill: #e6edf3 }}
text.now {{ fill: #0d1117 }} text.other {{ fill: #9da7b1 }}
{newline.join(rules)}
@media (prefers-reduced-motion) {{ g {{ animation: none !important }} }}
</style>
<rect width="{WIDTH}" height="{HEIGHT}" rx="12" fill="#0d1117"/>
{newline.join(groups)}
</svg>
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sample = Folder(shutil.copytree(SAMPLE, f"{scratch}/sample_shelves"))
        os.environ.update(HOME=str(sample / "hosts/home"), PATH=f"{scratch}/bin")
        os.environ.update(SHELFSCOPE_STORE=f"{scratch}/runs.sqlite3")
        svg = animated(asyncio.run(go_round_the_loop(sample)))
    if os.path.basename(scratch) in svg or str(ROOT) in svg:
        sys.exit("The picture names a path of this machine, so it was not saved.")
    if len(svg.encode()) > MOST_BYTES:
        sys.exit(f"The picture is over {MOST_BYTES:,} bytes, so it was not saved.")
    (ROOT / "docs/loop.svg").write_text(svg, "utf-8")


if __name__ == "__main__":
    main()
