"""Show a page of the manual, or one section of it. Without a page, list them all."""

import argparse
import pydoc
import re
from pathlib import Path

from groundflow import PROJECT
from groundflow.errors import UserError

PAGES = {
    "readme": PROJECT / "README.md",
    **{path.stem: path for path in sorted(PROJECT.glob("docs/*.md"))},
    "config": PROJECT / "config/README.md",
    "results": PROJECT / "results/README.md",
    "changelog": PROJECT / "CHANGELOG.md",
}
# A code block is matched too, so that a comment in it is not taken for a heading.
_HEADING = re.compile(r"^```.*?^```|^(?P<level>#+) (?P<title>[^\n]*)", re.MULTILINE | re.DOTALL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("page", nargs="?", choices=list(PAGES), metavar="PAGE", help=", ".join(PAGES))
    parser.add_argument("section", nargs="?", metavar="SECTION", help="a heading, written as in box-conventions")


def run(args: argparse.Namespace) -> None:
    if not args.page:
        for name, path in PAGES.items():
            title = path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
            print(f"{name:14}{title}")
        print(f"\nRead one with `groundflow docs PAGE`, or open the files in {(PROJECT / 'docs').resolve()}")
    elif not args.section:
        pydoc.pager(PAGES[args.page].read_text(encoding="utf-8"))
    elif args.section in (found := sections(PAGES[args.page])):
        pydoc.pager(found[args.section])
    else:
        raise UserError(f"The page {args.page} has no section {args.section}. Choose from: {', '.join(found)}.")


def sections(page: Path) -> dict[str, str]:
    """The text of each section with its subsections, by the name that a Markdown link gives it."""
    text = page.read_text(encoding="utf-8")
    headings = [match for match in _HEADING.finditer(text) if match["level"]]
    found: dict[str, str] = {}
    for number, heading in enumerate(headings):
        ends = (later.start() for later in headings[number + 1 :] if len(later["level"]) <= len(heading["level"]))
        name = re.sub(r"[^\w -]", "", heading["title"].lower()).replace(" ", "-")
        found.setdefault(name, text[heading.start() : next(ends, len(text))].rstrip() + "\n")
    return found
