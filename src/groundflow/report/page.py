"""Puts the page together: one file that needs no network."""

from pathlib import Path

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from groundflow.report import figures, formats, tables
from groundflow.report.audits import audit_source, leak_picture_sets
from groundflow.report.gallery import build_galleries
from groundflow.report.inputs import Results
from groundflow.report.rankings import load_rankings, read_json
from groundflow.report.records import JobRecords
from groundflow.report.scenes import PagePictures
from groundflow.report.summary import write_summary

# With the 4 MB of the galleries' lists, and the text and charts, a page stays under 25 MB.
PICTURE_BYTES = 16_000_000
AUDIT_PICTURE_BYTES = 4_000_000


def write_report(results: Results, out: Path, workers: int = 1) -> None:
    """Writes report.html and summary.csv."""
    rankings, jobs = load_rankings(results), JobRecords(results.jobs)
    write_summary(rankings, jobs, out / "summary.csv")

    sources = [audit_source(name, source) for name, source in results.sources.items()]
    leaks = leak_picture_sets(results)
    picture_sets = leaks + [picture_set for source in sources for picture_set in source.picture_sets]
    pictures = PagePictures(workers)
    requests = [request for picture_set in picture_sets for request in picture_set.requests]
    pictures.add_pictures(requests, AUDIT_PICTURE_BYTES, "Picturing the audit")
    galleries = build_galleries(rankings, pictures, PICTURE_BYTES)

    page = _template().render(
        rankings=rankings,
        sources=sources,
        leaks=leaks,
        galleries=galleries,
        pictures=list(pictures.numbers),
        trainings={name: read_json(folder / "training.json") for name, folder in results.models.items()},
        jobs=jobs,
        colours=figures.assign_colours(results.config["experiments"]),
        config=results.config,
        settings=jobs.pinned_config(results.config),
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
