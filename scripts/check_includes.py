"""Checks every #include of the product against the folders that cmake/folders.cmake declares.

usage: python3 scripts/check_includes.py ROOT
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath

DECLARATIONS = "cmake/folders.cmake"
NOT_PRODUCT = {"bench", "build", "tests"}

Folders = dict[str, list[str]]  # What each may include, in the order of declaration.


def read_folders(root: Path) -> Folders:
    folders = {}
    for call in re.findall(r"^lockstep_folder\((.*?)\)", (root / DECLARATIONS).read_text(),
                           re.MULTILINE | re.DOTALL):
        uses = re.search(r"\bUSES\b([^A-Z]*)", call)
        folders[call.split()[0]] = uses[1].split() if uses else []
    return folders


def product_files(root: Path) -> list[str]:
    tops = [top for top in root.iterdir()
            if top.name not in NOT_PRODUCT and not top.name.startswith(".")
            and not (top / "CMakeCache.txt").exists()]
    return sorted(str(file.relative_to(root)) for top in tops for file in top.glob("**/*.[ch]"))


def folder_of(path: str, folders: Folders) -> str | None:
    if ".." in PurePath(path).parts:
        return None
    return next((str(up) for up in PurePath(path).parents if str(up) in folders), None)


def is_command(folder: str) -> bool:
    return folder.startswith("ops/") and folder != "ops/common"


def is_above(upper: str, lower: str, folders: Folders) -> bool:
    return list(folders).index(upper) < list(folders).index(lower)


def include_fault(folder: str, header: str, folders: Folders) -> str | None:
    other = folder_of(header, folders)
    if other is None:
        return "is not a path from the top of the tree into a declared folder"
    if other == folder:
        return None
    if not is_above(other, folder, folders):
        return f"goes the wrong way: {other} comes after {folder} in {DECLARATIONS}"
    if other not in folders[folder]:
        return f"is undeclared: {folder} does not use {other} in {DECLARATIONS}"
    main_header = f"{other}/{PurePath(other).name}.h"
    if is_command(folder) and is_command(other) and header != main_header:
        return f"is private to its command: include {main_header}, or move it to ops/common"
    return None


def find_faults(root: Path) -> Iterator[str]:
    folders = read_folders(root)
    used = set()
    for file in product_files(root):
        folder = folder_of(file, folders)
        if folder is None:
            yield f"{file}: its folder is not declared in {DECLARATIONS}"
            continue
        for number, line in enumerate((root / file).read_text("utf-8").splitlines(), 1):
            if include := re.match(r'\s*#\s*include\s*"(.*?)"', line):
                used.add((folder, folder_of(include[1], folders)))
                if fault := include_fault(folder, include[1], folders):
                    yield f"{file}:{number}: {include[1]} {fault}"
    for folder, uses in folders.items():
        for other in uses:
            if (folder, other) not in used:
                yield f"{DECLARATIONS}: {folder} declares {other}, but includes nothing from it"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(sys.argv[1]))) or 0)
