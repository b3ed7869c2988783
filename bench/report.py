"""Figures, their goals, and the table that shows them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    text: str
    test: Callable[[float, float], bool]  # Of the figure and its baseline.
    needs_baseline: bool = True


def ratio_at_least(ratio: float) -> Goal:
    return Goal(f"ratio >= {ratio:g}", lambda value, baseline: value >= ratio * baseline)


def ratio_at_most(ratio: float) -> Goal:
    return Goal(f"ratio <= {ratio:g}", lambda value, baseline: value <= ratio * baseline)


def under(limit: float) -> Goal:
    return Goal(f"< {limit:g}", lambda value, _: value < limit, needs_baseline=False)


def at_least(limit: float) -> Goal:
    return Goal(f">= {limit:,.0f}", lambda value, _: value >= limit, needs_baseline=False)


def above_baseline_by_at_most(margin: float) -> Goal:
    return Goal(f"<= baseline + {margin:g}", lambda value, baseline: value <= baseline + margin)


FLAT_MEMORY = ratio_at_most(1.1)  # At ten times the backlog.


@dataclass(frozen=True)
class Figure:
    """A number is NaN if its side did not run."""

    name: str
    unit: str
    value: float
    baseline: float
    baseline_name: str
    goal: Goal | None = None

    @property
    def verdict(self) -> str:
        if self.goal is None or math.isnan(self.value):
            return "-"
        if self.goal.needs_baseline and math.isnan(self.baseline):
            return "-"
        return "met" if self.goal.test(self.value, self.baseline) else "MISSED"

    @property
    def missed(self) -> bool:
        return self.verdict == "MISSED"


def format_number(number: float) -> str:
    if math.isnan(number):
        return "-"
    return f"{number:,.0f}" if number >= 1000 else f"{number:.2f}"


def format_row(figure: Figure, judged: bool) -> list[str]:
    return [
        figure.name,
        format_number(figure.value),
        figure.unit,
        f"{format_number(figure.baseline)} ({figure.baseline_name})",
        format_number(figure.value / figure.baseline) if figure.baseline else "-",
        figure.goal.text if figure.goal else "-",
        figure.verdict if judged else "-",
    ]


def format_table(figures: Sequence[Figure], judged: bool) -> str:
    heading = ["Figure", "Median", "Unit", "Baseline", "Ratio", "Goal", "Result"]
    return format_markdown([heading, *(format_row(figure, judged) for figure in figures)])


def format_markdown(table: Sequence[Sequence[str]]) -> str:
    """Aligned so that it also reads well in a terminal. The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*table)]
    rows = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |"
        for row in rows
    )
