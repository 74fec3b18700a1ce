"""Raw JSON in and hits out, through Snakemake: training, export and evaluation agree on geometry and prompt."""

import json

import pytest

from tests.project import Project
from tests.runs import colour_screen
from tests.tiny_models import QWEN_FAMILIES

FAMILIES = [*QWEN_FAMILIES, "idefics3"]
RECIPE = {"decoder_channels": 32, "batch_size": 8, "max_steps": 200, "learning_rate": 5e-3, "warmup_steps": 5}


def write_screens(folder):
    (folder / "images").mkdir(parents=True)
    records = []
    for seed in range(8):
        image, boxes = colour_screen(seed)
        image.save(folder / "images" / f"{seed}.png")
        elements = [{"instruction": name, "bbox": box} for name, box in boxes.items()]
        records.append({"img_filename": f"{seed}.png", "elements": elements})
    (folder / "train.json").write_text(json.dumps(records))
    return sum(len(record["elements"]) for record in records)


@pytest.mark.slow
def test_every_family_memorises_eight_screens(tiny_backbone, tmp_path):
    project = Project(tmp_path)
    targets = write_screens(project / "data")
    project.configure(
        sources={"colours": {"path": "data/train.json", "images": "data/images"}},
        benchmarks={"seen": {"path": "data/train.json", "layout": "conversations"}},
        experiments={
            each: {"backbone": str(tiny_backbone(each)), "queries": "independent", "precision": "fp32"} | RECIPE
            for each in FAMILIES
        },
    )
    project.run("evaluate", "--cores", "1", local=False)  # A second thread only slows such small models.
    hits = {
        each: json.loads((project / f"results/eval/{each}/seen/metrics.json").read_text())["hits"] for each in FAMILIES
    }
    assert hits == dict.fromkeys(FAMILIES, targets)
