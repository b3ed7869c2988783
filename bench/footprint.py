"""What the memory scenarios share: peak memory at full size, against a thousandth of it."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from bench.harness import Context, alternate
from bench.report import Figure, under

LIMIT_MB = 128
BASELINE_DIVISOR = 1000


@dataclass(frozen=True)
class Footprint:
    applier_mb: float
    producer_mb: float


def compare_footprints(
    context: Context,
    name: str,
    size: int,
    measure: Callable[[Context, int], Footprint],
    producer: str = "put",
    runs: int = 3,
) -> list[Figure]:
    large, small = alternate(
        context.runs(runs),
        lambda: measure(context, size),
        lambda: measure(context, size // BASELINE_DIVISOR),
    )

    def figure(process: str, field: str) -> Figure:
        ours, theirs = (median(getattr(one, field) for one in side) for side in (large, small))
        baseline = f"1/{BASELINE_DIVISOR:,} of the size"
        return Figure(f"{name}, {process}", "MB peak", ours, theirs, baseline, under(LIMIT_MB))

    return [figure("applier", "applier_mb"), figure(producer, "producer_mb")]
