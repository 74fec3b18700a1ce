"""What the README and the docs show."""

import re
import shlex

from groundflow import PROJECT
from groundflow.cli import docs
from tests.project import REPOSITORY

PAGES = [REPOSITORY / page.relative_to(PROJECT) for page in docs.PAGES.values()]
RECIPES = REPOSITORY / "docs/recipes.md"
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)


def blocks(*languages):
    """Each code block's page and text. The recipes build on each other, and are run by tests of their own."""
    for page in PAGES:
        for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
            if language in languages and page != RECIPES:
                yield str(page.relative_to(REPOSITORY)), text


def recipe(name):
    """The language and text of each of its code blocks."""
    return BLOCK.findall(docs.sections(RECIPES)[name])


def commands(program):
    """The arguments of each distinct line that calls the program."""
    texts = (text.replace("\\\n", " ") for _, text in blocks("sh", "bash", ""))
    lines = (line for text in texts for line in re.split(r"\n|&&", text))
    found = (re.match(rf"\s*(?:\w+=\S+\s+)*(?:\.venv/bin/)?{program}\s+(.*)", line) for line in lines)
    return sorted({tuple(shlex.split(match[1], comments=True)) for match in found if match})


def runs_on_the_demo(arguments):
    """It has no PLACEHOLDER, and needs neither a download of data nor a model larger than the demo's."""
    absent = r"(^|/)[A-Z]{2,}($|/)|/(paper|cached|real-screens)\.yaml$|^(Qwen|jcwang0602)/"
    return not any(re.search(absent, argument) for argument in arguments)
