"""One look for every figure: colour-blind-safe colours, and users' text kept as text."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's palette, the most distinct first.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
# Paul Tol's muted palette, with a grey, for the nine or ten labels that a ramp would seem to order.
_MORE_COLOURS = (
    "#332288", "#DDCC77", "#117733", "#CC6677", "#88CCEE",
    "#882255", "#44AA99", "#999933", "#AA4499", "#BBBBBB",
)  # fmt: skip
GREY = "#767676"
MARKERS = "osD^vP*X"
SEQUENTIAL = "viridis"


class _Figure(Figure):
    """A figure that a notebook shows without pyplot, whose global state we leave alone."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(width: float, height: float, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure of this size in inches, and its axes (a list, for several columns)."""
    figure = _Figure((width, height), dpi=120, layout="constrained")
    axes: list[Axes] = list(figure.subplots(1, columns, squeeze=False, **options)[0])
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_axisbelow(True)
    return figure, axes[0] if columns == 1 else axes


def plain(value: object, most: int = 30) -> str:
    """A user's name for something, shortened, and safe from matplotlib's mathtext."""
    text = " ".join(str(value).split())
    if len(text) > most:  # Long names often differ only at the end.
        text = f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"
    return text.replace("$", r"\$")


def label_colours(count: int, ordered: bool = False) -> list[Any]:
    """A colour per label: a ramp if they are ordered, or more than a palette holds."""
    if ordered or count > len(_MORE_COLOURS):
        return list(colormaps[SEQUENTIAL](np.linspace(0, 0.95, count)))
    return list((COLOURS if count <= len(COLOURS) else _MORE_COLOURS)[:count])


def series_style(position: int) -> dict[str, Any]:
    """The colour and marker of the n-th series, so that colour is never the only cue."""
    return {
        "color": COLOURS[position % len(COLOURS)],
        "marker": MARKERS[(position + position // len(COLOURS)) % len(MARKERS)],
    }


def name_ticks(axis: Axis, names: Sequence[object], most: int = 40) -> None:
    """Label positions 0, 1, … with names: all of them, or an even selection of at most `most`."""
    positions = range(0, len(names), -(-len(names) // most) or 1)
    labels = [plain(names[position]) for position in positions]
    crowded = len(labels) * max(map(len, labels), default=0) > 60
    rotation = 90 if crowded and axis.axis_name == "x" else 0  # type: ignore[attr-defined]
    axis.set_ticks(positions, labels, rotation=rotation, fontsize=8 if len(labels) > 15 else 10)


def count_ticks(axis: Axis) -> None:
    """Tick an axis of counts at a few round numbers."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))


def add_legend(
    figure: Figure, handles: Sequence[Any], names: Sequence[object], title: Any = None
) -> None:
    """A legend beside the axes, where it hides nothing."""
    labels = [plain(name) for name in names]
    columns = -(-len(labels) // 14)
    figure.legend(
        handles, labels, title=title, loc="outside right upper", frameon=False, ncols=columns
    )
