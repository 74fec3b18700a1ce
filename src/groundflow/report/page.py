"""Puts the page together: one file that needs no network."""

from pathlib import Path

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from groundflow.report import figures, formats, tables
from groundflow.report.audits import audit_source, leak_exhibits
from groundflow.report.gallery import build_galleries
from groundflow.report.inputs import Results
from groundflow.report.runs import Runs
from groundflow.report.scenes import Album
from groundflow.report.standings import load_standings, read_json
from groundflow.report.summary import write_summary

# With the 4 MB of the galleries' lists, and the text and charts, a page stays under 25 MB.
PICTURE_BYTES = 16_000_000
AUDIT_PICTURE_BYTES = 4_000_000


def write_report(results: Results, out: Path, workers: int = 1) -> None:
    """Writes report.html and summary.csv."""
    standings, runs = load_standings(results), Runs(results.jobs)
    write_summary(standings, runs, out / "summary.csv")

    sources = [audit_source(name, source) for name, source in results.sources.items()]
    leaks = leak_exhibits(results)
    exhibits = leaks + [exhibit for source in sources for exhibit in source.exhibits]
    album = Album(workers)
    sittings = [sitting for exhibit in exhibits for sitting in exhibit.sittings]
    album.illustrate(sittings, AUDIT_PICTURE_BYTES, "Picturing the audit")
    galleries = build_galleries(standings, album, PICTURE_BYTES)

    page = _template().render(
        standings=standings,
        sources=sources,
        leaks=leaks,
        galleries=galleries,
        pictures=list(album.numbers),
        trainings={name: read_json(folder / "training.json") for name, folder in results.models.items()},
        runs=runs,
        colours=figures.assign_colours(results.config["experiments"]),
        config=results.config,
        settings=runs.pinned_config(results.config),
    )
    (out / "report.html").write_text(page, encoding="utf-8")


def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        extensions=["jinja2.ext.do"],
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(formats.FILTERS, script_json=_script_json)
    environment.globals.update(figures=figures, tables=tables)
    return environment.get_template("page.html")


def _script_json(value: object) -> Markup:
    """JSON that cannot close the script element that holds it."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))
