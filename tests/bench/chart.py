"""Draws the README's chart."""

import re
from html import escape

from report import Ratio

WIDTH = 760
TOP_MARGIN = 76
ROW_HEIGHT = 44
BAR_HEIGHT = 15
LEFT_MARGIN = 190
MAX_BAR_WIDTH = 440
NATIVE_COLOR = "#9aa4af"
HASHAGG_COLOR = "#0b6bcb"


def draw_text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def draw_bar(x: float, y: float, width: float, color: str, label: str) -> str:
    return (f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{BAR_HEIGHT}" fill="{color}"/>'
            + draw_text(x + width + 6, y + BAR_HEIGHT - 3, label))


def format_key_columns(sql: str) -> str:
    keys = re.split(r",\s*", sql.partition("GROUP BY ")[2])
    return ", ".join(keys) if len(keys) <= 3 else f"{len(keys)} columns"


def draw_svg(title: str, queries: list[tuple[str, Ratio]]) -> str:
    """Returns an SVG with two bars, on one linear scale, for each (SQL, times) in `queries`."""
    height = TOP_MARGIN + ROW_HEIGHT * len(queries) + 6
    scale = MAX_BAR_WIDTH / max(
        max(ratio.native_seconds, ratio.hashagg_run.seconds) for _, ratio in queries)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="white"/>',
        draw_text(16, 28, title, 'font-size="15" font-weight="bold"'),
        draw_bar(LEFT_MARGIN, 44, BAR_HEIGHT, NATIVE_COLOR, "SQLite"),
        draw_bar(LEFT_MARGIN + 90, 44, BAR_HEIGHT, HASHAGG_COLOR, "hashagg"),
    ]
    for index, (sql, ratio) in enumerate(queries):
        y = TOP_MARGIN + ROW_HEIGHT * index
        native_seconds, hashagg_seconds = ratio.native_seconds, ratio.hashagg_run.seconds
        label = f"{ratio.name.partition('/')[2]}: by {format_key_columns(sql)}"
        parts += [
            draw_text(16, y + BAR_HEIGHT + 5, label),
            draw_bar(LEFT_MARGIN, y, native_seconds * scale, NATIVE_COLOR,
                     f"{native_seconds:.2f} s"),
            draw_bar(LEFT_MARGIN, y + BAR_HEIGHT + 2, hashagg_seconds * scale, HASHAGG_COLOR,
                     f"{hashagg_seconds:.2f} s"),
            draw_text(WIDTH - 16, y + BAR_HEIGHT + 5, f"{ratio.speedup:.0f}×",
                      'text-anchor="end" font-size="15" font-weight="bold" '
                      f'fill="{HASHAGG_COLOR}"'),
        ]
    return "\n".join([*parts, "</svg>\n"])
