"""Checks that the manual and the source tree agree, and prints a line for each place that does not.

Every link and anchor in a page must resolve. A source file, folder or function() that a page names
in backquotes must exist, and so must a page that the code names.
"""
import re
import sys
from functools import cache
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = [p for p in ROOT.iterdir() if p.is_dir() and p.name not in ("build", ".git")]
FILES = [p for folder in FOLDERS for p in folder.rglob("*") if p.is_file()]
FILE_NAMES = {p.name for p in FILES}
CODE = {p: p.read_text() for p in FILES if p.suffix in (".c", ".h")}
PAGES = [p for p in [*ROOT.glob("*.md"), *FILES] if p.suffix == ".md"]


@cache
def prose(page: Path) -> str:
    """The page without its fenced blocks."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


def resolves(link: str, origin: Path) -> bool:
    name, _, anchor = link.partition("#")
    target = origin.parent / name if name else origin
    return target.exists() and (not anchor or anchor in anchors(target))


def is_missing(page: Path, quoted: str) -> bool:
    """Whether it names something of the source that is not there. Capitals mark a placeholder."""
    if re.fullmatch(r"[a-z0-9_]+\.(c|h|py)", quoted):
        return quoted not in FILE_NAMES
    if re.fullmatch(r"[a-z0-9_]+\(\)", quoted) and page.parent.name == "internals":
        definition = re.compile(rf"^[#\w].*\b{quoted[:-2]}\(", flags=re.M)
        return not any(quoted[:-1] in text and definition.search(text) for text in CODE.values())
    if re.fullmatch(r"[a-z.][a-z0-9_]*/[a-z0-9_./-]*", quoted):
        first = quoted.split("/")[0]
        is_source = ROOT / first in FOLDERS or quoted.endswith((".c", ".h", "/"))
        return is_source and first != "build" and not (ROOT / quoted).exists()
    return False


def findings() -> Iterator[tuple[Path, str]]:
    for page in PAGES:
        for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
            if "://" not in link and not resolves(link, page):
                yield page, f"the link {link} leads nowhere"
        for quoted in re.findall(r"`([^`]+)`", prose(page)):
            if is_missing(page, quoted):
                yield page, f"{quoted} does not exist"
    for file, text in CODE.items():
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", text):
            if not resolves(link, ROOT / "README.md"):
                yield file, f"{link} does not exist"


def main() -> int:
    lines = sorted({f"{file.relative_to(ROOT)}: {problem}" for file, problem in findings()})
    for line in lines:
        print(line)
    return 1 if lines else 0


if __name__ == "__main__":
    sys.exit(main())
