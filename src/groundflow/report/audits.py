"""What is wrong with the training data, and what of it is in a benchmark, with a few pictures of each."""

from dataclasses import dataclass

from groundflow.data.audit import Case, DataAudit
from groundflow.data.summary import Summary
from groundflow.probing.results import Doubts
from groundflow.report.formats import count
from groundflow.report.inputs import Results, Source
from groundflow.report.runs import read_json
from groundflow.report.scenes import Answer, PictureRequest, Scene
from groundflow.scoring.leakage import Leaks

FINDINGS = {
    "duplicate_records": "duplicate record",
    "conflicting_boxes": "one instruction, two boxes",
    "blank_boxes": "box on a blank region",
    "clicks_outside": "click outside its own box",
}
SHOWN = 4


@dataclass(frozen=True)
class PictureSet:
    title: str
    requests: list[PictureRequest]

    @property
    def scenes(self) -> list[Scene]:
        """Those that there was room to picture."""
        return [request.scene for request in self.requests if request.scene.layers]


@dataclass(frozen=True)
class SourceAudit:
    name: str
    summary: Summary
    audit: DataAudit
    picture_sets: list[PictureSet]

    @property
    def faults(self) -> dict[str, int]:
        found = {FINDINGS[kind]: finding.count for kind, finding in self.audit.findings.items()}
        found |= {f"no target: {reason}": boxes for reason, boxes in self.summary.dropped.items()}
        return found | {f"rejected: {reason}": records for reason, records in self.summary.reasons.items()}


def audit_source(name: str, source: Source) -> SourceAudit:
    audit = read_json(source.folder / "audit.json", DataAudit)
    cases = [(kind, case) for kind, finding in audit.findings.items() for case in finding.examples[:SHOWN]]
    picture_sets = [PictureSet("Examples of each finding", [_finding(kind, case, source) for kind, case in cases])]
    if source.labels:
        picture_sets.append(_doubts(read_json(source.labels / "doubted.json", Doubts), source))
    return SourceAudit(name, read_json(source.folder / "summary.json", Summary), audit, picture_sets)


def leak_picture_sets(results: Results) -> list[PictureSet]:
    """Benchmark screenshots, each beside the training screenshot that it matches."""
    picture_sets = []
    for name, benchmark in results.benchmarks.items():
        for source, folder in benchmark.leaks.items():
            matches = read_json(folder / "leaks.json", Leaks).matches
            if not (matches and benchmark.images):
                continue
            requests = []
            for match in matches[: SHOWN // 2]:
                copy = Scene(
                    "The same pixels in training" if match.exact else "A copy in training", match.training_image
                )
                requests.append(PictureRequest(Scene("In the benchmark", match.image), benchmark.images / match.image))
                requests.append(PictureRequest(copy, results.sources[source].images / match.training_image))
            title = f"The source {source} holds {count(len(matches), 'screenshot')} of the benchmark {name}"
            picture_sets.append(PictureSet(title, requests))
    return picture_sets


def _finding(kind: str, case: Case, source: Source) -> PictureRequest:
    other = "" if case.other_record in (None, case.record) else f", with record {case.other_record}"
    scene = Scene(
        case.instruction, f"record {case.record}{other} · {case.image}", boxes=case.boxes, fault=FINDINGS[kind]
    )
    if case.click:
        scene.answers = [Answer(*case.click)]
    return PictureRequest(scene, source.images / case.image)


def _doubts(doubts: Doubts, source: Source) -> PictureSet:
    requests = []
    for label in doubts.most_doubted[: 2 * SHOWN]:
        caption = f"score {label.score:.2f} · record {label.record} · {label.image}"
        requests.append(
            PictureRequest(Scene(label.instruction, caption, boxes=[label.box]), source.images / label.image)
        )
    return PictureSet(f"The labels that the prober doubts most, of {doubts.labels:,}", requests)
