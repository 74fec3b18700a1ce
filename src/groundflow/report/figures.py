"""Charts, as SVG addresses. Legends are left to the page, so that no user's text passes through matplotlib."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from functools import wraps
from io import BytesIO
from itertools import cycle
from typing import Any, Concatenate, ParamSpec

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from groundflow.data.audit import SizeBin

P = ParamSpec("P")
Series = dict[str, Any]
"""Each experiment's data."""

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d4a9c", "#6b7280")
INK = "#59636e"
CURVE_POINTS = 300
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


def assign_colours(experiments: Iterable[str]) -> dict[str, str]:
    return dict(zip(experiments, cycle(PALETTE)))


def chart(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, str]:
    @wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> str:
        with rc_context(STYLE):
            figure = Figure(figsize=(6, 2.8), layout="constrained")
            draw(figure.add_subplot(), *args, **kwargs)
            figure.savefig(buffer := BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + b64encode(buffer.getvalue()).decode()

    return render


@chart
def accuracy_by_size(axes: Axes, series: Series, colours: dict[str, str]) -> None:
    for number, (name, rows) in enumerate(series.items()):
        rates = np.array([row.hit_at_1 for row in rows.values()])
        lows, highs = np.array([row.interval for row in rows.values()]).T
        places = np.arange(len(rows)) + 0.07 * (number - (len(series) - 1) / 2)
        axes.vlines(places, lows, highs, color=colours[name], alpha=0.35)
        axes.plot(places, rates, "o-", color=colours[name])
    axes.set_xticks(range(len(rows)), [f"{size}\nn = {row.examples:,}" for size, row in rows.items()])
    axes.set(xlim=(-0.5, len(rows) - 0.5), xlabel="the target's short side")
    _rate_axis(axes, "Hit@1")


@chart
def coverage(axes: Axes, series: Series, colours: dict[str, str]) -> None:
    for name, points in series.items():
        shares, rates = [point.coverage for point in points], [point.accuracy for point in points]
        axes.plot(shares, rates, "o-", color=colours[name], markevery=[-1])
    axes.set(xlim=(0, 1.02), xlabel="share of examples answered, most confident first")
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    _rate_axis(axes, "Hit@1 of those")


@chart
def loss(axes: Axes, series: Series, colours: dict[str, str]) -> None:
    for name, points in series.items():
        stretches = np.array_split(np.array(points, float), min(len(points), CURVE_POINTS))
        axes.plot(
            *np.array([stretch.mean(axis=0) for stretch in stretches]).T, "o-", color=colours[name], markevery=[-1]
        )
    axes.set(ylim=(0, 1.05 * axes.get_ylim()[1]), ylabel="loss")
    _step_axis(axes)


@chart
def validation(axes: Axes, series: Series, colours: dict[str, str]) -> None:
    for name, points in series.items():
        axes.plot(*np.array(points).T, "o-", color=colours[name])
    _rate_axis(axes, "validation Hit@1")
    _step_axis(axes)


@chart
def targets_per_record(axes: Axes, counts: dict[int, int]) -> None:
    targets = np.array(list(counts))
    width = targets.max() // 40 + 1
    edges = np.arange(0.5, max(targets.max(), 8) + 1 + width, width)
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
