"""The check of includes must pass a sound tree, and name each kind of fault."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOUND = {
    "cmake/folders.cmake": """lockstep_folder(base LIBRARIES m)
lockstep_folder(db USES base LIBRARIES pq)
lockstep_folder(ops/load USES db)
lockstep_folder(ops/verify
    USES base ops/load)
""",
    "base/error.c": '#include "base/error.h"\n#include <stdio.h>\n',
    "db/postgres/sql.c": '#include "base/error.h"\n',
    "ops/load/load.c": '#include "db/sql.h"\n#include "ops/load/state.h"\n',
    "ops/verify/verify.c": '#include "base/error.h"\n#include "ops/load/load.h"\n',
    "tests/any_test.c": '#include "ops/load/state.h"\n',
}


def check(changes: dict[str, str]) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as root:
        for name, text in (SOUND | changes).items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        run = subprocess.run([sys.executable, str(ROOT / "scripts/check_includes.py"), root],
                             capture_output=True, text=True)
    return run.returncode, run.stderr


class CheckIncludes(unittest.TestCase):
    def assert_fault(self, file: str, header: str, fault: str) -> None:
        code, output = check({file: f'#include "{header}"\n'})
        self.assertEqual((code, output.count("\n")), (1, 1), output)
        self.assertIn(fault, output)

    def test_a_sound_tree_passes(self) -> None:
        self.assertEqual(check({}), (0, ""))

    def test_an_include_that_goes_the_wrong_way_fails(self) -> None:
        self.assert_fault("base/log.h", "db/sql.h", "base/log.h:1: db/sql.h goes the wrong way")

    def test_declaring_it_does_not_help(self) -> None:
        declared = SOUND["cmake/folders.cmake"].replace("base LIBRARIES m", "base USES db")
        code, output = check({"cmake/folders.cmake": declared, "base/log.h": '#include "db/sql.h"'})
        self.assertEqual(code, 1)
        self.assertIn("goes the wrong way", output)

    def test_an_undeclared_include_fails(self) -> None:
        self.assert_fault("ops/load/copy.c", "base/error.h", "ops/load does not use base")

    def test_an_unused_dependency_fails(self) -> None:
        self.assert_fault("db/postgres/sql.c", "db/sql.h", "db declares base, but includes nothing")

    def test_a_private_header_of_another_command_fails(self) -> None:
        self.assert_fault("ops/verify/repair.c", "ops/load/state.h", "is private to its command")

    def test_a_relative_include_fails(self) -> None:
        self.assert_fault("base/log.c", "base/../db/sql.h", "is not a path from the top")

    def test_an_undeclared_folder_fails(self) -> None:
        self.assert_fault("ops/new/new.c", "base/error.h", "its folder is not declared")


if __name__ == "__main__":
    unittest.main()
