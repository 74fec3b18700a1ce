"""Writes all of the report's files, and puts the page together: one file that needs no network."""

from pathlib import Path

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from groundflow.report import figures, formats, tables
from groundflow.report.audits import audit_source, leak_picture_sets
from groundflow.report.charts import Charts
from groundflow.report.experiments import Experiments
from groundflow.report.gallery import LIST_BYTES, build_galleries
from groundflow.report.inputs import Results
from groundflow.report.latex import write_table
from groundflow.report.rankings import Ranking, load_rankings
from groundflow.report.records import JobRecords
from groundflow.report.runs import read_json
from groundflow.report.scenes import PagePictures
from groundflow.report.summary import write_groups, write_summary
from groundflow.report.terminal import write_text
from groundflow.report.warnings import list_warnings

# The page stays under 25 MB. The last megabyte is for the style, the script and the pictures' places.
PAGE_BYTES = 24_000_000
PICTURE_BYTES = 16_000_000
AUDIT_PICTURE_BYTES = 4_000_000


def write_report(results: Results, out: Path, workers: int = 1) -> None:
    """Writes report.html, summary.csv, groups.csv, table.tex and summary.txt."""
    experiments, jobs = Experiments(results.config), JobRecords(results.jobs)
    rankings = load_rankings(results, experiments)
    refused = [files for files in results.evaluations if files.was_refused]
    warnings = list_warnings(rankings, refused)
    write_summary(rankings, refused, experiments, jobs, out / "summary.csv")
    write_groups(rankings, experiments, out / "groups.csv")
    write_table(rankings, experiments, out / "table.tex")
    write_text(rankings, warnings, out / "summary.txt")
    (out / "report.html").write_text(_page(results, experiments, rankings, warnings, jobs, workers), encoding="utf-8")


def _page(
    results: Results,
    experiments: Experiments,
    rankings: list[Ranking],
    warnings: list[str],
    jobs: JobRecords,
    workers: int,
) -> str:
    sources = [audit_source(name, source) for name, source in results.sources.items()]
    leaks = leak_picture_sets(results)
    picture_sets = leaks + [picture_set for source in sources for picture_set in source.picture_sets]
    pictures = PagePictures(workers)
    requests = [request for picture_set in picture_sets for request in picture_set.requests]
    pictures.add_pictures(requests, AUDIT_PICTURE_BYTES, "Picturing the audit")

    templates = _templates()
    body = templates.get_template("body.html").render(
        rankings=rankings,
        warnings=warnings,
        sources=sources,
        leaks=leaks,
        trainings={name: read_json(folder / "training.json") for name, folder in results.models.items()},
        jobs=jobs,
        charts=Charts(experiments, rankings),
        config=results.config,
        settings=jobs.pinned_config(results.config),
    )
    # The tables and charts of a large sweep take their room from the pictures.
    room = min(PICTURE_BYTES, PAGE_BYTES - LIST_BYTES - len(body.encode()))
    galleries = build_galleries(rankings, pictures, room)
    page = templates.get_template("page.html")
    return page.render(body=Markup(body), galleries=galleries, pictures=list(pictures.numbers))


def _templates() -> Environment:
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
    return environment


def _script_json(value: object) -> Markup:
    """JSON that cannot close the script element that holds it."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))
