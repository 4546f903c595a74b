"""Draws the times of the page's first table, each as a share of the peer's."""

import math
from fractions import Fraction
from html import escape

WIDTH = 860
LEFT = 370
RIGHT = 740
TOP = 78
ROW = 24
# Powers of ten at the two ends of the axis.
MIN_POWER = -3
MAX_POWER = 2
# It brings its own background, so it can be read whatever is behind it.
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --faint: #d1d9e0; --met: #0969da; --missed: #bc4c00 }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --faint: #3d444d; --met: #58a6ff; --missed: #f0883e }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
.paper { fill: var(--paper) } .grid { stroke: var(--faint) } .level { stroke: var(--ink) }
.target { stroke: var(--ink); stroke-width: 3 } .met { fill: var(--met) } .missed { fill: var(--missed) }
"""


def draw(rows: list[list[str]]) -> str:
    timed = [row for row in rows if row[6].startswith("ratio ≤ ") and row[5] != "n/a"]
    bottom = TOP + ROW * len(timed)
    title = "freeboard's time as a share of the peer's"
    shapes = [
        f'<rect class="paper" width="{WIDTH}" height="{bottom + 14}" rx="6"/>',
        f'<text x="16" y="26" style="font-weight: 600">{title}</text>',
        '<text x="16" y="45">Left is faster. The scale is logarithmic, and a tick marks the target.</text>',
    ]
    for power in range(MIN_POWER, MAX_POWER + 1):
        x = _x(10**power)
        label = f"{Fraction(10) ** power}" if power else "level"
        shapes.append(f'<path class="{"grid" if power else "level"}" d="M{x} {TOP - 4}V{bottom}"/>')
        shapes.append(f'<text x="{x}" y="{TOP - 10}" text-anchor="middle">{label}</text>')
    for number, row in enumerate(timed):
        shapes += _bar(row, TOP + ROW * number)
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 14}" role="img">'
    return "\n".join([opening, f"<title>{title}</title>", f"<style>{STYLE}</style>", *shapes, "</svg>\n"])


def _bar(row: list[str], y: int) -> list[str]:
    _, work, _, peer, _, share, target, _ = row
    max_ratio, verdict = target.removeprefix("ratio ≤ ").replace("*", "").split(": ")
    start, end = sorted([_x(1), _x(float(share.replace(",", "")))])
    return [
        f'<text x="{LEFT - 12}" y="{y + 16}" text-anchor="end">{escape(f"{work} · {peer}")}</text>',
        f'<rect class="{verdict}" x="{start}" y="{y + 5}" width="{max(end - start, 2)}" height="14"/>',
        f'<path class="target" d="M{_x(float(Fraction(max_ratio)))} {y + 2}v20"/>',
        f'<text class="{verdict}" x="{RIGHT + 12}" y="{y + 16}">{share} {verdict}</text>',
    ]


def _x(share: float) -> int:
    power = min(math.log10(max(share, 10**MIN_POWER)), MAX_POWER)
    return round(LEFT + (RIGHT - LEFT) * (power - MIN_POWER) / (MAX_POWER - MIN_POWER))
