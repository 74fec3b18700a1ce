"""What each case must reach, on an H100 or H200 and on two CPU cores."""

from typing import Any, NamedTuple


class Target(NamedTuple):
    cuda: float | None
    cpu: float | None
    figure: str = "ratio"


TARGETS = {
    "predict-1": [Target(2, None)],
    "predict-2": [Target(3, 1.7)],
    "predict-10": [Target(8, 5)],
    "probe": [Target(3, 2.5)],
    "train-none": [Target(3.5, 1.6)],
    "train-vision": [Target(10, 2.5), Target(3, None, "ratio_with_extraction")],
    "train-all": [Target(60, 40)],
    "train-sizes": [Target(0.32, None, "matrix_product_share")],
    "train-coordinates": [Target(2, 1.5)],
    "train-independent": [Target(0.85, 0.85)],
    "gradients": [Target(1, 1, "closeness")],
    "convert": [Target(4, 4)],
    "convert-unindented": [Target(4, 4)],
    "florence": [Target(2, 2)],
}


def judged(row: dict[str, Any], device_type: str) -> dict[str, Any]:
    """The row with its targets, and the names of the figures that miss theirs."""
    wanted = {target.figure: getattr(target, device_type) for target in TARGETS.get(row["case"], [])}
    targets = {figure: least for figure, least in wanted.items() if least is not None}
    return row | {"targets": targets, "missed": [figure for figure, least in targets.items() if row[figure] < least]}
