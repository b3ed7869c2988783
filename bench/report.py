"""Figures, their goals, and the table that shows them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    text: str
    test: Callable[[float, float], bool]  # Of the figure and its baseline.


def ratio_at_least(ratio: float) -> Goal:
    return Goal(f"ratio >= {ratio:g}", lambda value, baseline: value >= ratio * baseline)


def ratio_at_most(ratio: float) -> Goal:
    return Goal(f"ratio <= {ratio:g}", lambda value, baseline: value <= ratio * baseline)


def under(limit: float) -> Goal:
    return Goal(f"< {limit:g}", lambda value, _: value < limit)


def above_baseline_by_at_most(margin: float) -> Goal:
    return Goal(f"<= baseline + {margin:g}", lambda value, baseline: value <= baseline + margin)


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    value: float
    baseline: float
    baseline_name: str
    goal: Goal | None = None

    @property
    def missed(self) -> bool:
        return self.goal is not None and not self.goal.test(self.value, self.baseline)


def format_number(number: float) -> str:
    return f"{number:,.0f}" if number >= 1000 else f"{number:.2f}"


def format_row(figure: Figure, judged: bool) -> list[str]:
    verdict = "MISSED" if figure.missed else "met"
    return [
        figure.name,
        format_number(figure.value),
        figure.unit,
        f"{format_number(figure.baseline)} ({figure.baseline_name})",
        format_number(figure.value / figure.baseline) if figure.baseline else "-",
        figure.goal.text if figure.goal else "-",
        verdict if figure.goal and judged else "-",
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
