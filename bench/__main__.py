"""Runs the scenarios and prints each figure beside its baseline and its goal."""

import argparse
import os
import platform
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

from bench.harness import BenchError, Context
from bench.report import Figure, format_table
from bench.scenarios import CHOICES, SCENARIOS

ROOT = Path(__file__).resolve().parent.parent


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="Exits 1 if a goal is missed or a target ends up wrong.",
    )
    parser.add_argument(
        "scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)}; default: all"
    )
    parser.add_argument(
        "--quick", action="store_true", help="tiny sizes: checks the targets, judges no goal"
    )
    parser.add_argument(
        "--shrink", type=int, default=1, metavar="N", help="1/N of each size; judges no goal"
    )
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="run just this side or configuration; may be repeated. "
        + "; ".join(f"{name}: {', '.join(choices)}" for name, choices in CHOICES.items()),
    )
    parser.add_argument(
        "--scratch", type=Path, metavar="DIR", help="where the databases go; default: build/"
    )
    parser.add_argument("--runs", type=int, metavar="N", help="how often each side runs")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting for every group; judges no goal",
    )
    parser.add_argument(
        "--binary", type=Path, metavar="FILE", help="measure this lockstep, and build nothing"
    )
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = make_parser()
    arguments = parser.parse_args()
    for name in arguments.scenarios:
        if name not in SCENARIOS:
            parser.error(f"no scenario {name!r}; choose from {', '.join(SCENARIOS)}")
    for name in arguments.scenarios or SCENARIOS:
        choices = CHOICES.get(name, ())
        if unknown := [word for word in arguments.only if word not in choices]:
            offer = f"choose from {', '.join(choices)}" if choices else "it always runs whole"
            parser.error(f"--only: {name} has no {unknown[0]!r}; {offer}")
    if arguments.binary and not shutil.which(arguments.binary.resolve()):
        parser.error(f"--binary: {arguments.binary} is not a program")
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs: give a number above zero")
    if arguments.shrink < 1:
        parser.error("--shrink: give a number above zero")
    if arguments.scratch and not arguments.scratch.is_dir():
        parser.error(f"--scratch: {arguments.scratch} is not a folder")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if not arguments.binary and subprocess.call(ROOT / "scripts/build-bench", stdout=sys.stderr):
        return 1
    scratch = arguments.scratch or ROOT / "build"
    scratch.mkdir(exist_ok=True)
    # Unwinds on SIGTERM as on Ctrl-C, so that no applier or scratch folder is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    context = Context(
        binary=(arguments.binary or ROOT / "build/release/lockstep").resolve(),
        scratch=scratch.resolve(),
        quick=arguments.quick,
        run_count=arguments.runs,
        settings=arguments.set,
        only=arguments.only,
        shrink=arguments.shrink,
    )
    figures: list[Figure] = []
    failed = False
    for name in arguments.scenarios or SCENARIOS:
        print(f"running {name}", file=sys.stderr)
        try:
            figures += SCENARIOS[name](context)
        except BenchError as error:
            print(f"bench: {name}: {error}", file=sys.stderr)
            failed = True
        except KeyboardInterrupt:
            return 128 + signal.SIGINT

    cores = len(os.sched_getaffinity(0))
    print(f"{platform.machine()}, {cores} cores, SQLite {sqlite3.sqlite_version}")
    print(f"Settings: {' '.join(context.settings) or 'default'}, unless a figure names another\n")
    print(format_table(figures, judged=context.judged))
    missed = context.judged and any(figure.missed for figure in figures)
    return 1 if failed or missed else 0


if __name__ == "__main__":
    sys.exit(main())
