"""Printing: results to standard output; progress, notes and errors to standard error."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from bcmr.runtime import jit
from bcmr.runtime.progress import Progress
from bcmr.text.safe import printable

# Blue and orange stay apart for colour-blind readers, on light and dark backgrounds.
_COLOURS = {"positive": 33, "negative": 166}


def _has_colour(stream: Any) -> bool:
    return bool(stream.isatty()) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def styled(text: str, label: str = "", **style: Any) -> str:
    """Text made safe for the terminal, in a label's colour."""
    text = printable(text)
    return click.style(text, fg=_COLOURS.get(label), **style) if _has_colour(sys.stdout) else text


def side_of(weight: float) -> str:
    return "positive" if weight > 0 else "negative"


def show(*lines: str) -> None:
    print(*lines, sep="\n", flush=True)


def show_json(value: Any) -> None:
    show(json.dumps(value))


def table(rows: Iterable[Sequence[object]], align: str, indent: str = "  ") -> list[str]:
    """`align` has < or > for each column."""
    cells = [[printable(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        indent
        + "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)).rstrip()
        for row in cells
    ]


def say(message: str) -> None:
    print(printable(message, keep="\n"), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    say(f"bcmr: {message}")


class Reporter(Progress):
    """Draws a progress line only on a terminal."""

    def __init__(self, *, draws: bool = True) -> None:
        self._draws = draws and sys.stderr.isatty()
        self._display: Any = None

    def __enter__(self) -> "Reporter":
        jit.on_first_compile = lambda: self.note(
            "Compiling for this machine. This happens once, and takes some seconds."
        )
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.stop()

    def stage(self, name: str, steps: int | None = None) -> None:
        if not self._draws or steps == 0:
            return
        if not self._display:
            from rich import progress
            from rich.console import Console

            done = progress.TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f} rows")
            columns = (
                progress.TextColumn("{task.description:<28}"),
                progress.BarColumn(),
                done,
                progress.TimeElapsedColumn(),
            )
            self._display = progress.Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5
            )
            self._display.start()
        for task in self._display.task_ids:
            self._display.remove_task(task)
        self._task = self._display.add_task(name, total=steps)

    def advance(self, steps: int = 1) -> None:
        if self._display:
            self._display.advance(self._task, steps)

    def note(self, message: str) -> None:
        say(message)

    def warn(self, message: str) -> None:
        say(f"Warning: {message}")
