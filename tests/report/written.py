"""A report, written and read back."""

import csv
import html
import json
import re

from groundflow.report.page import write_report


class Page:
    def __init__(self, results, folder):
        write_report(results, folder)
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.text = words(re.sub(r"<(script|style).*?</\1>", "", self.source, flags=re.S))
        self.headline = words(re.search("<h1>(.*?)</h1>", self.source, re.S)[1])
        self.galleries = json.loads(re.search('id="galleries">(.*?)</script>', self.source)[1])
        self.warnings = [words(each) for each in re.findall("<li>(.*?)</li>", self.source.partition("<header")[0])]
        self.rows, self.groups = read_csv(folder / "summary.csv"), read_csv(folder / "groups.csv")
        self.latex, self.terminal = ((folder / name).read_text("utf-8") for name in ("table.tex", "summary.txt"))


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", re.sub("</t[dh]>", " ", markup))).split())
