import json
from pathlib import Path

import pytest

from groundflow.config.data import SourceSettings
from groundflow.config.data_config import merge_sources
from groundflow.errors import UserError

FILE = """\
datasets:
  - json_path: sets/amex_bbox.json
    images_folder: screenshots/
    sampling_strategy: "random:10%"
  - {name: web, json_path: /corpus/a.json, images_folder: /corpus/images, note: theirs}
"""


def test_a_data_config_adds_its_sources_and_takes_settings(tmp_path):
    (path := tmp_path / "data_config.yaml").write_text("\ufeff" + FILE, newline="\r\n")
    merged = merge_sources({"mine": {"path": "a.json", "images": "i"}, "web": {"expected_records": 3}}, path)
    assert {name: SourceSettings(**settings) for name, settings in merged.items()} == {
        "amex_bbox": SourceSettings(
            path=tmp_path / "sets/amex_bbox.json", images=tmp_path / "screenshots", sampling_strategy="random:10%"
        ),
        "web": SourceSettings(path=Path("/corpus/a.json"), images=Path("/corpus/images"), expected_records=3),
        "mine": SourceSettings(path=Path("a.json"), images=Path("i")),
    }


@pytest.mark.parametrize(
    ("text", "sources", "message"),
    [
        (FILE, {"web": {"path": "b.json"}}, "Two sources are named 'web'"),
        (FILE.replace("random:10%", "some"), {}, "datasets.0.sampling_strategy"),
        ("datasets: [", {}, "line 1"),
        ("", {}, "must hold `datasets`"),
    ],
    ids=range(4),
)
def test_a_bad_data_config_is_explained(tmp_path, text, sources, message):
    (path := tmp_path / "data_config.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        merge_sources(sources, path)


def test_a_file_that_is_listed_again_is_used_again(tmp_path):
    entries = [{"json_path": path, "images_folder": "i"} for path in ("a/train.json", "a/train.json", "b/train.json")]
    (path := tmp_path / "data_config.yaml").write_text(json.dumps({"datasets": entries}))
    merged = merge_sources({"train": {"holdout": 0.1}}, path)
    found = {name: (source["path"].parent.name, source.get("holdout")) for name, source in merged.items()}
    assert found == {"train": ("a", 0.1), "train_2": ("a", 0.1), "train_3": ("b", None)}


def test_a_path_may_start_at_home():
    assert SourceSettings(path="~/a.json", images="shots").path == Path.home() / "a.json"
