"""Decides whether a series of samples is flat. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

MIN_SAMPLES = 20


@dataclass(frozen=True)
class Gauge:
    """Something that is sampled. It may grow by `slack` plus a `share` of its early level."""

    name: str
    unit: str
    slack: float
    share: float = 0


@dataclass(frozen=True)
class Trend:
    early: float
    late: float
    peak: float
    allowed: float

    @property
    def is_flat(self) -> bool:
        return self.late - self.early <= self.allowed


def trend_of(gauge: Gauge, samples: Sequence[float]) -> Trend:
    """The first quarter is warm-up; the second is compared with the last.

    Medians, because logs fill and empty in turn, and a snapshot makes a short backlog."""
    if len(samples) < MIN_SAMPLES:
        raise ValueError(f"{gauge.name} has {len(samples)} samples, and needs {MIN_SAMPLES}")
    quarter = len(samples) // 4
    settled = samples[quarter:]
    early, late = median(settled[:quarter]), median(settled[-quarter:])
    return Trend(early, late, max(settled), gauge.slack + gauge.share * early)
