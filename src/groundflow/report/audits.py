"""What is wrong with the training data, and what of it is in a benchmark, with a few pictures of each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groundflow.probing.results import Doubts
from groundflow.report.inputs import Results, Source
from groundflow.report.scenes import Answer, Scene, Sitting
from groundflow.report.standings import read_json

FINDINGS = {
    "duplicate_records": "Duplicate records",
    "conflicting_boxes": "One instruction with two boxes",
    "blank_boxes": "Boxes on blank regions",
    "clicks_outside": "Clicks outside their own box",
}
SHOWN = 4


@dataclass(frozen=True)
class Exhibit:
    title: str
    count: int
    sittings: list[Sitting]

    @property
    def scenes(self) -> list[Scene]:
        """Those that there was room to picture."""
        return [sitting.scene for sitting in self.sittings if sitting.scene.layers]


@dataclass(frozen=True)
class SourceAudit:
    name: str
    summary: dict[str, Any]
    audit: dict[str, Any]
    findings: list[Exhibit]
    doubts: Exhibit | None


def audit_sources(results: Results) -> list[SourceAudit]:
    audits = []
    for name, source in results.sources.items():
        audit = read_json(source.folder / "audit.json")
        findings = [
            Exhibit(FINDINGS[kind], found["count"], [_finding(case, source) for case in found["examples"][:SHOWN]])
            for kind, found in audit["findings"].items()
        ]
        doubts = _doubts(source.labels, source) if source.labels else None
        audits.append(SourceAudit(name, read_json(source.folder / "summary.json"), audit, findings, doubts))
    return audits


def leaks(results: Results) -> list[Exhibit]:
    """Each benchmark screenshot beside the training screenshot that it matches."""
    exhibits = []
    for name, benchmark in results.benchmarks.items():
        for source, folder in benchmark.leaks.items():
            matches = read_json(folder / "leaks.json")["matches"]
            if not (matches and benchmark.images):
                continue
            sittings = []
            for match in matches[: SHOWN // 2]:
                copy = "The same file" if match["exact"] else "A copy"
                sittings += [
                    Sitting(Scene(f"In {name}", match["image"]), benchmark.images / match["image"]),
                    Sitting(
                        Scene(f"{copy} in {source}", match["training_image"]),
                        results.sources[source].images / match["training_image"],
                    ),
                ]
            count = len({match["sha256"] for match in matches})
            exhibits.append(Exhibit(f"Screenshots of {name} that are also in {source}", count, sittings))
    return exhibits


def _finding(case: dict[str, Any], source: Source) -> Sitting:
    other = "" if case.get("other_record") is None else f" and {case['other_record']}"
    scene = Scene(case["instruction"], f"record {case['record']}{other} · {case['image']}", boxes=case["boxes"])
    if case.get("click"):
        scene.answers = [Answer(*case["click"])]
    return Sitting(scene, source.images / case["image"])


def _doubts(folder: Path, source: Source) -> Exhibit:
    doubts = read_json(folder / "doubted.json", Doubts)
    sittings = [
        Sitting(
            Scene(
                label.instruction, f"score {label.score:.2f} · record {label.record} · {label.image}", boxes=[label.box]
            ),
            source.images / label.image,
        )
        for label in doubts.most_doubted[: 2 * SHOWN]
    ]
    return Exhibit("The labels that the prober doubts most", doubts.labels, sittings)
