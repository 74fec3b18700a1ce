"""What the README and the docs show."""

import re
import shlex

from tests.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md")), *REPOSITORY.glob("[cr]*/README.md")]


def blocks(*languages):
    """Each code block's page and text."""
    for page in PAGES:
        for language, text in re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.M | re.S):
            if language in languages:
                yield str(page.relative_to(REPOSITORY)), text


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
