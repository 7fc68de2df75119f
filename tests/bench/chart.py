"""Draws our speed over the fastest peer's, for each format."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from results import GENERATE, Group, ratio

PANELS = {"pp512": "Prompt of 512", "pp16": "Prompt of 16", GENERATE: "Generation"}
FASTER, SLOWER, INK = "#2a6fb0", "#d0702a", "#333333"


def draw(groups: Mapping[str, Group], path: Path) -> None:
    figure = Figure(figsize=(10, 1.5 + 0.26 * len(groups)), layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharex=True, sharey=True, gridspec_kw={"wspace": 0.08})
    for axes, (cell, title) in zip(panels, PANELS.items(), strict=True):
        ratios = [ratio(group, cell) or 0 for group in groups.values()]
        bars = axes.barh(list(groups), ratios, 0.7, color=[FASTER if x >= 1 else SLOWER for x in ratios])
        axes.bar_label(bars, [f"{x:.2f}×" if x else "no peer" for x in ratios], padding=3, fontsize=9)
        axes.axvline(1, color=INK, linewidth=1, linestyle="--", zorder=0)
        axes.set_title(title, loc="left")
        axes.margins(x=0.2)
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.tick_params(left=False)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylim(len(groups) - 0.4, -0.6)
    first = next(iter(groups.values()))
    figure.suptitle("Speed over the faster of llama.cpp and ik_llama.cpp (dashed line)", fontweight="bold")
    figure.supxlabel(f"1B shape, {first['cpu']}, threads: {first['threads']}", fontsize=9)
    # The same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "matricxon"}):
        figure.savefig(path, metadata={"Date": None})
