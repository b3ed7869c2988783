"""The rule must catch leaks, and pass what merely moves."""

import unittest
from collections.abc import Callable

from bench.soak.flatness import Gauge, trend_of
from bench.soak.gauges import memory_of

MEMORY = memory_of("apply")


def is_flat(level: Callable[[int], float], gauge: Gauge = MEMORY) -> bool:
    return trend_of(gauge, [level(second) for second in range(1800)]).is_flat


class Flatness(unittest.TestCase):
    def test_a_leak_of_32_bytes_a_transaction_fails(self) -> None:
        self.assertFalse(is_flat(lambda second: 10 + second * 20 * 32 / 2**20))

    def test_a_leak_under_a_sawtooth_fails(self) -> None:
        self.assertFalse(is_flat(lambda second: second % 30 + second / 300))

    def test_a_leak_that_begins_late_fails(self) -> None:
        self.assertFalse(is_flat(lambda second: 10 + max(0, second - 1400) / 100))

    def test_warm_up_a_sawtooth_and_a_spike_pass(self) -> None:
        self.assertTrue(is_flat(lambda second: min(second, 400)))
        self.assertTrue(is_flat(lambda second: second % 30))
        self.assertTrue(is_flat(lambda second: 500 if second > 1790 else 10))

    def test_the_share_is_of_the_early_level(self) -> None:
        rows = Gauge("rows", "rows", slack=0, share=0.25)
        self.assertTrue(is_flat(lambda second: 100 if second < 900 else 125, rows))
        self.assertFalse(is_flat(lambda second: 100 if second < 900 else 126, rows))

    def test_too_few_samples_are_no_verdict(self) -> None:
        with self.assertRaises(ValueError):
            trend_of(MEMORY, [10] * 19)
