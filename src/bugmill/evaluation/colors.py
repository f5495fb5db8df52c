"""The colors of every plot."""

SERIES_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
"""The Okabe-Ito palette, which is safe for color-blind readers."""
GRID_COLOR = "#e5e7eb"


def get_series_color(index: int) -> str:
    return SERIES_COLORS[index % len(SERIES_COLORS)]
