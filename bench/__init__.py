"""Benchmarks of the lockstep binary. Run them with scripts/bench."""
