"""Writes a report as JSON, as CSV, and as one HTML page that needs no other file."""

import base64
import io
from dataclasses import asdict
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from askfirst.experiments.results import Cell, Panel, Plot, Report
from askfirst.training.metrics import Estimate
from askfirst_db.export import json_line, printable, write_csv

ACROSS = 4
STYLE: Any = {
    "text.parse_math": False,  # a file's name may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "svg.hashsalt": "askfirst",
}


def write_report(report: Report, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    content = asdict(report)
    for table, written in zip(report.tables, content["tables"], strict=True):
        rows = written["rows"] = [_flat(row) for row in table.rows]
        with (folder / f"{table.name}.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(rows, file, list(rows[0]))
    (folder / "results.json").write_text(json_line(content), "utf-8")
    templates = Environment(
        loader=PackageLoader("askfirst.experiments", ""),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(str(value)),
    )
    page = templates.get_template("report.html").render(report=report, draw=_draw)
    (folder / "report.html").write_text(page, "utf-8")


def _flat(row: dict[str, Cell]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, cell in row.items():
        if isinstance(cell, Estimate):
            flat |= {name: cell.value, f"{name} low": cell.low, f"{name} high": cell.high}
        else:
            flat[name] = cell
    return flat


def _draw(plot: Plot) -> str:
    """An SVG image in base 64."""
    across = min(ACROSS, len(plot.panels))
    down = -(-len(plot.panels) // across)
    with matplotlib.rc_context(STYLE):
        figure = Figure((max(5.5, 2.8 * across), 2.5 * down + 0.7), layout="constrained")
        for number, panel in enumerate(plot.panels, 1):
            axes = figure.add_subplot(down, across, number, xlabel=plot.x, ylabel=plot.y)
            marks = _fill(axes, panel, plot.kind)
        names = [printable(name) for name in plot.panels[-1].series]
        figure.legend(marks, names, loc="outside lower center", ncols=4, frameon=False)
        figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(image.getvalue()).decode()


def _fill(axes: Any, panel: Panel, kind: str) -> list[Any]:
    axes.set_title(printable(panel.title))
    marks, width = [], 0.8 / len(panel.series)
    for index, (x, y) in enumerate(panel.series.values()):
        if kind == "bars":
            marks.append(axes.bar(np.add(x, (index + 0.5) * width - 0.4), y, width))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        elif kind == "points":
            marks.append(axes.scatter(x, y, s=10, alpha=0.6, linewidths=0))
        else:
            marks += axes.plot(x, y, marker="." if len(x) < 50 else "")
    return marks
