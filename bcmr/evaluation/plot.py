"""Draws the learning curve."""

import os
from typing import Any

from bcmr.runtime import storage
from bcmr.runtime.errors import BcmrError

_BLUE, _ORANGE = "#0072b2", "#d55e00"
_STYLES = {"default": {"color": _BLUE, "marker": "o"}, "paper": {"color": _ORANGE, "marker": "s"}}


def plot_format(path: str) -> str:
    form = os.path.splitext(path)[1][1:].lower()
    if form not in ("png", "svg", "pdf"):
        raise BcmrError(f"Cannot tell what to draw to {path}. End its name with .png, .svg or .pdf.")
    return form


def save_plot(curve: dict[str, Any], path: str) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, PercentFormatter

    points: list[dict[str, Any]] = curve["points"]
    sizes = [point["sentences"] for point in points]
    figure = Figure(figsize=(12, 4))
    figure.subplots_adjust(0.05, 0.14, 0.98, 0.9, 0.22)
    accuracy, coverage, patterns = figure.subplots(1, 3)
    for axes, measure, title in (
        (accuracy, "accuracy", "Accuracy"),
        (coverage, "coverage", "Coverage"),
    ):
        for vote, style in _STYLES.items():
            axes.plot(sizes, [point[vote][measure] for point in points], label=f"{vote} vote", **style)
            axes.fill_between(
                sizes,
                *zip(*(point[vote]["intervals"][measure] for point in points), strict=True),
                color=style["color"],
                alpha=0.18,
                lw=0,
            )
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.set_title(f"{title}, with 95% intervals", loc="left", fontsize=11)
    for name, line in (("seen", "--"), ("indexed", "-")):
        patterns.semilogy(
            sizes, [max(point[f"phrases_{name}"], 1) for point in points], line, label=name, **_STYLES["default"]
        )
    patterns.set_title("Different phrases", loc="left", fontsize=11)
    patterns.yaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in (accuracy, coverage, patterns):
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.set_xticks(sizes, [EngFormatter(sep="")(float(f"{size:.2g}")) for size in sizes])
        axes.set_xlabel("Training sentences")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    with storage.write_atomically(path) as file:
        figure.savefig(file, format=plot_format(path), dpi=110)
