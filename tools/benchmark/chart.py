"""A bar chart of the writers, as SVG."""

from html import escape

LABELS, BARS, WIDTH, LINE = 100, 470, 640, 19


def draw(groups: dict[str, dict[str, float]]) -> str:
    """Each group has its own scale, since only the ratios within one mean anything."""
    parts = ['<text x="10" y="22">Milliseconds until the archive is on disk, warm cache</text>']
    y = 30
    for title, times in groups.items():
        y += LINE + 6
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{escape(title)}</text>')
        for name, took in times.items():
            y += LINE
            width = BARS * took / max(times.values())
            fill = "#1a7f37" if name == "vcpio" else "#8c959f"
            parts += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LABELS}" y="{y - 12}" width="{width:.1f}" height="15" fill="{fill}"/>',
                f'<text x="{LABELS + width + 6:.1f}" y="{y}">{took:.0f}</text>',
            ]
    size = f'width="{WIDTH}" height="{y + LINE}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
