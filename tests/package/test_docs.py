"""The manual against the code. test_installed.py runs its commands on a finished project."""

import ast
import re
import textwrap
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from snakemake.cli import get_argument_parser

from groundflow.cli.main import build_parser
from groundflow.config.data_config import merge_sources
from groundflow.errors import UserError
from tests.manual import PAGES, blocks, commands
from tests.project import REPOSITORY, plan_of

CONFIGS = list(blocks("yaml"))
DATA_CONFIG = "datasets: [{json_path: uground_bbox.json, images_folder: images}]"


@pytest.mark.parametrize(("page", "text"), CONFIGS, ids=[page for page, _ in CONFIGS])
def test_a_config_loads_alone_or_added_to_the_demo(page, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (shown := Path("shown.yaml")).write_text(text, encoding="utf-8")
    settings = yaml.safe_load(text)
    if "datasets" in settings:
        assert merge_sources({}, shown)
        return
    if "data_config" in settings:
        Path(settings["data_config"]).parent.mkdir(parents=True, exist_ok=True)
        Path(settings["data_config"]).write_text(DATA_CONFIG)
    try:
        plan = plan_of(shown)
    except UserError:
        plan = plan_of(REPOSITORY / "config/config.yaml", shown)
    assert plan.jobs


def test_every_command_parses_and_names_what_exists():
    assert commands("groundflow") and commands("snakemake") and commands("make")
    for arguments in commands("groundflow"):
        build_parser(arguments[0]).parse_args(arguments)
    parser = get_argument_parser()
    for arguments in commands("snakemake"):
        files = parser.parse_args(list(arguments)).configfile or []
        assert all((REPOSITORY / file).exists() for file in map(str, files) if file.startswith("config/"))
    targets = re.findall(r"^([\w-]+):", (REPOSITORY / "Makefile").read_text(), re.M)
    assert {word for arguments in commands("make") for word in arguments if "=" not in word} <= set(targets)
    assert all(find_spec(arguments[1]) for arguments in commands("python") if arguments[0] == "-m")


def test_every_python_example_imports_what_exists():
    for page, text in blocks("python"):
        for node in ast.walk(ast.parse(textwrap.dedent(text), page)):
            if isinstance(node, ast.ImportFrom):
                assert all(hasattr(import_module(node.module), alias.name) for alias in node.names), page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], heading
