"""The manual against the code. test_installed.py runs its commands, and test_examples.py its Python."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from snakemake.cli import get_argument_parser

from groundflow.cli.docs import sections
from groundflow.cli.main import build_parser, main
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not heading or heading in sections(target), heading


def test_every_pointer_to_the_manual_works_without_a_clone(capsys):
    """An installed user has no docs/ folder, so these files must name the command."""
    shipped = ("src/**/*.py", "src/**/*.html", "rules/*", "config/**/*.*", "slurm/*", "results/README.md")
    texts = {path: path.read_text(encoding="utf-8") for pattern in shipped for path in REPOSITORY.glob(pattern)}
    assert not [path for path, text in texts.items() if re.search(r"docs/\w+\.md", text)]
    everything = "\n".join([*texts.values(), *(page.read_text(encoding="utf-8") for page in PAGES)])
    pointers = set(re.findall(r"groundflow docs ([a-z][\w -]*)[`<]", everything))
    assert {"report", "formats", "slurm", "data box-conventions"} <= pointers
    for pointer in pointers:
        assert main(["docs", *pointer.split()]) == 0 and capsys.readouterr().out.startswith("#"), pointer


def test_the_docs_command_lists_the_pages_and_shows_one_section(capsys):
    assert main(["docs"]) == 0 and re.search("^slurm +Slurm, and several GPUs$", capsys.readouterr().out, re.M)
    assert main(["docs", "data", "box-conventions"]) == 0
    assert re.findall("^#+ .*", capsys.readouterr().out, re.M) == ["## Box conventions", "### Points"]
    assert main(["docs", "data", "boxes"]) == 1 and "box-conventions" in capsys.readouterr().err
