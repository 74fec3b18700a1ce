"""`table.tex`: the groups' scores as a `tabular` that needs no package."""

import re
from pathlib import Path

from groundflow.report.experiments import Experiments
from groundflow.report.formats import percent
from groundflow.report.rankings import Ranking
from groundflow.report.runs import Group

LEGEND = """\
% Hit@1 in per cent: the mean over seeds, and their standard deviation.
% Bold is better than every other row of its benchmark, after allowing for the number of comparisons.
"""
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {character: f"{{{character}}}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)


def write_table(rankings: list[Ranking], experiments: Experiments, path: Path) -> None:
    settings = experiments.swept_but_seeds
    headings = ["Benchmark", "Experiment", *map(escape, settings), "Runs", "Hit@1", r"95\% interval"]
    lines = [rf"\begin{{tabular}}{{ll{'l' * len(settings)}rrr}}", r"\hline", _row(headings), r"\hline"]
    for ranking in rankings:
        for group in ranking.groups:
            name = group.runs[0].name
            texts = [ranking.name, experiments.sweep(name), *experiments.group_cells(name).values()]
            cells = ["--" if text is None else escape(str(text)) for text in texts]
            lines.append(_row([*cells, str(len(group.runs)), *_scores(ranking, group)]))
        lines.append(r"\hline")
    path.write_text(LEGEND + "\n".join([*lines, r"\end{tabular}", ""]), encoding="utf-8")


def escape(text: str) -> str:
    one_line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    # Two hyphens would join into a dash, and two apostrophes into a quotation mark.
    return re.sub(r"([-',])(?=\1)", r"\1{}", one_line.translate(ESCAPES))


def _scores(ranking: Ranking, group: Group) -> list[str]:
    if not ranking.labelled:
        return ["--", "--"]
    score = group.score
    mean = percent(score.hit_at_1, "")
    if group is ranking.best and ranking.has_winner:
        mean = rf"\textbf{{{mean}}}"
    spread = "" if score.std is None else rf" $\pm$ {percent(score.std, '')}"
    return [mean + spread, "--".join(percent(end, "") for end in score.interval)]


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
