# SPDX-License-Identifier: GPL-2.0-only
"""Draws the README's chart. The scale is logarithmic, so reciprocal speedups are equally long."""

from collections.abc import Iterator, Sequence
from html import escape
from math import log2

from .benchmarks import REFERENCE_COMMANDS
from .samples import Boot, Comparison, get_comparisons

WIDTH, TOP, ROW_HEIGHT, MARGIN = 900, 84, 17, 16
BASELINE_X, AXIS_X, DOUBLING_WIDTH = 280, 655, 38
MAX_DOUBLINGS = 5  # in each direction; a longer bar is clipped, but its label is exact

# The chart draws its own background, because the page's theme can differ from the browser's.
STYLE = """
text { font: 12px sans-serif; fill: #1f2328 }
.title { font-size: 15px; font-weight: bold }
.note { fill: #59636e }
.page { fill: #ffffff } .stripe { fill: #f3f5f7 }
.grid { stroke: #d1d9e0 } .axis { stroke: #59636e }
.win { fill: #2f81f7 } .loss { fill: #e8701a }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 }
  .page { fill: #0d1117 } .stripe { fill: #161b22 }
  .grid { stroke: #30363d } .axis { stroke: #9198a1 }
}
"""


def draw_text(x: float, y: float, text: str, style: str = "", anchor: str = "start") -> str:
    position = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {position} class="{style}">{escape(text)}</text>'


def draw_rect(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" class="{style}"/>'


def draw_axis(bottom: int) -> Iterator[str]:
    yield draw_text(AXIS_X - 12, TOP - 24, "kjob is slower", anchor="end")
    yield draw_text(AXIS_X + 12, TOP - 24, "kjob is faster")
    yield draw_text(MARGIN, TOP - 6, f"log scale; bars stop at {2 ** MAX_DOUBLINGS}×", "note")
    yield draw_text(BASELINE_X, TOP - 6, "baseline", "note")
    for step in range(-MAX_DOUBLINGS, MAX_DOUBLINGS + 1):
        x = AXIS_X + step * DOUBLING_WIDTH
        yield f'<path d="M{x} {TOP}V{bottom}" class="{"grid" if step else "axis"}"/>'
        yield draw_text(x, TOP - 6, f"{2 ** abs(step)}×", "note", "middle")


def draw_bar(y: int, comparison: Comparison) -> Iterator[str]:
    speedup = comparison.speedup
    length = DOUBLING_WIDTH * min(abs(log2(speedup)), MAX_DOUBLINGS)
    yield draw_text(MARGIN, y + 13, comparison.kjob.label)
    yield draw_text(BASELINE_X, y + 13, comparison.fastest.executor, "note")
    if speedup >= 1:
        yield draw_rect(AXIS_X, y + 3, length, ROW_HEIGHT - 6, "win")
        yield draw_text(AXIS_X + length + 4, y + 13, f"{speedup:.1f}×")
    else:
        yield draw_rect(AXIS_X - length, y + 3, length, ROW_HEIGHT - 6, "loss")
        yield draw_text(AXIS_X - length - 4, y + 13, f"{1 / speedup:.1f}×", anchor="end")


def select_worst_comparisons(boots: Sequence[Boot]) -> list[Comparison]:
    """Returns each case against its fastest baseline, in descending order of speedup."""
    worst: dict[str, Comparison] = {}
    for comparison in sorted(get_comparisons(boots), key=lambda comparison: comparison.speedup):
        if not comparison.baseline.case and comparison.fastest.executor not in REFERENCE_COMMANDS:
            worst.setdefault(comparison.kjob.label, comparison)
    return list(reversed(worst.values()))


def draw_chart(boots: Sequence[Boot]) -> str:
    bars = select_worst_comparisons(boots)
    bottom = TOP + ROW_HEIGHT * len(bars)
    height = bottom + MARGIN
    title = "kjob against the fastest baseline, by wall time"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img">',
        "<!-- SPDX-License-Identifier: GPL-2.0-only -->",
        f"<title>{title}</title><style>{STYLE}</style>",
        draw_rect(0, 0, WIDTH, height, "page"),
        *(draw_rect(0, y, WIDTH, ROW_HEIGHT, "stripe")
          for y in range(TOP, bottom, 2 * ROW_HEIGHT)),
        draw_text(MARGIN, 26, title, "title"),
        *(draw_text(MARGIN, 44, boot.machine + ", an emulator" * boot.is_emulated, "note")
          for boot in boots[:1]),
        *draw_axis(bottom),
    ]
    for index, comparison in enumerate(bars):
        parts += draw_bar(TOP + index * ROW_HEIGHT, comparison)
    return "\n".join([*parts, "</svg>\n"])
