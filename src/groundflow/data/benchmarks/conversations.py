"""Held-out training data: each reply that points is an example."""

from typing import Any

import msgspec

from groundflow.data.benchmarks import screenspot_pro
from groundflow.data.benchmarks.annotation import Annotation, Origin
from groundflow.data.examples import Target
from groundflow.data.layouts import LAYOUTS, to_conversation
from groundflow.data.records import parse_record


def fits(record: dict[str, Any]) -> bool:
    return bool({"conversations", *LAYOUTS} & record.keys()) and not screenspot_pro.fits(record)


def read(record: dict[str, Any], origin: Origin) -> list[Annotation]:
    parsed = parse_record(msgspec.json.encode(to_conversation(record, origin.boxes)), origin.images)
    groups = {"source": [str(record.get("source") or origin.file.stem)]}
    annotations = []
    for place, label in enumerate(parsed.labels):
        id = record.get("id")
        if id is not None and len(parsed.labels) > 1:
            id = f"{id}_{place}"
        target = Target("box", label.box)
        annotations.append(Annotation(id, parsed.image, None, label.instruction, target, origin.boxes, groups))
    return annotations
