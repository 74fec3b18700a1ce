"""Charts, as SVG addresses. Legends are left to the page, so that no user's text passes through matplotlib."""

from base64 import b64encode
from collections.abc import Callable
from functools import wraps
from io import BytesIO
from typing import Any, Concatenate

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from groundflow.data.audit import SizeBin

Series = list[tuple[str, Any]]
"""Each group's colour and data."""

INK = "#59636e"
GREY = "#d3d8de"
LOG_RANGE = 5
"""Losses get a log scale where the highest is over this many times the lowest."""
CURVE_POINTS = 200
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "groundflow",
    "font.family": "sans-serif",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c8ced6",
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e9ecf0",
    "xtick.color": INK,
    "ytick.color": INK,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
}


def chart[**P](draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, str]:
    @wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> str:
        with rc_context(STYLE):
            figure = Figure(figsize=(5.2, 2.7), layout="constrained")
            draw(figure.add_subplot(), *args, **kwargs)
            figure.savefig(buffer := BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + b64encode(buffer.getvalue()).decode()

    return render


@chart
def accuracy_by_size(axes: Axes, series: Series) -> None:
    coloured = [colour for colour, _ in series if colour != GREY]
    for colour, rows in series:
        lows, highs = np.array([row.interval for row in rows.values()]).T
        places = np.arange(len(rows), dtype=float)
        if colour in coloured:
            places += 0.07 * (coloured.index(colour) - (len(coloured) - 1) / 2)
            axes.vlines(places, lows, highs, color=colour, alpha=0.35)
        axes.plot(places, [row.hit_at_1 for row in rows.values()], "o-", color=colour)
    axes.set_xticks(range(len(rows)), [f"{size}\nn = {row.examples:,}" for size, row in rows.items()])
    axes.set(xlim=(-0.5, len(rows) - 0.5), xlabel="the target's short side")
    _rate_axis(axes, "Hit@1")


@chart
def coverage(axes: Axes, series: Series) -> None:
    _curves(axes, series, markevery=[-1])
    axes.set(xlim=(0, 1.02), xlabel="share of examples answered, most confident first")
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    _rate_axis(axes, "Hit@1 of those")


@chart
def loss(axes: Axes, series: Series) -> None:
    """From zero on a linear scale, the first steps would press the ends of all curves together."""
    _curves(axes, series, markevery=[-1])
    axes.set_ylabel("loss")
    if 0 < LOG_RANGE * axes.dataLim.minposy < axes.dataLim.y1:
        axes.set(yscale="log", ylabel="loss, on a log scale")
        decades = np.log10(axes.dataLim.y1 / axes.dataLim.minposy)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    _step_axis(axes)


@chart
def hit_rate_by_step(axes: Axes, series: Series) -> None:
    _curves(axes, series)
    low, high = axes.dataLim.intervaly
    _rate_axis(axes, "Hit@1")
    axes.set_ylim(max(low - 0.05, -0.02), min(high + 0.05, 1.03))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    _step_axis(axes)


@chart
def targets_per_record(axes: Axes, counts: dict[int, int]) -> None:
    targets = np.array(list(counts))
    width = targets.max() // 40 + 1
    edges = np.arange(0.5, max(*counts, 8) + 1 + width, width)
    axes.hist(targets, list(edges), weights=list(counts.values()), rwidth=0.85, color=INK)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("targets in a record")
    _count_axis(axes, "records")


@chart
def target_sizes(axes: Axes, bins: list[SizeBin]) -> None:
    labels = [f"{row.start}–{row.to}" if row.to else f"≥ {row.start}" for row in bins]
    axes.bar(labels, [row.targets for row in bins], color=INK)
    axes.set_xlabel("the target's short side, in pixels")
    _count_axis(axes, "targets")


def _curves(axes: Axes, series: Series, **marks: Any) -> None:
    """Where a group's runs have the same steps, their mean is drawn over them."""
    for colour, runs in series:
        curves = [_smoothed(points) for points in runs]
        if len(curves) > 1 and all(np.array_equal(curve[:, 0], curves[0][:, 0]) for curve in curves):
            for curve in curves if colour != GREY else ():
                axes.plot(*curve.T, color=colour, alpha=0.3, linewidth=0.8)
            curves = [np.mean(curves, axis=0)]
        for curve in curves:
            axes.plot(*curve.T, "o-", color=colour, **marks)


def _smoothed(points: Any) -> NDArray[np.float64]:
    stretches = np.array_split(np.array(points, float), min(len(points), CURVE_POINTS))
    return np.array([stretch.mean(axis=0) for stretch in stretches])


def _rate_axis(axes: Axes, label: str) -> None:
    axes.set(ylim=(-0.02, 1.03), ylabel=label)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))


def _count_axis(axes: Axes, label: str) -> None:
    axes.set_ylabel(label)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))


def _step_axis(axes: Axes) -> None:
    axes.set(xlim=(0, None), xlabel="step")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
