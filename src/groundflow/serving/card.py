"""A trained model's card: its data, recipe and scores, in the README.md that the Hugging Face Hub shows."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml

from groundflow.cache.entry import MODEL_CARD
from groundflow.cache.files import write_atomically
from groundflow.config.training import TrainedExperiment
from groundflow.report.formats import count

CARD = "card.md"
MASK_USE = """\
It clicks where a mask says, and writes no text. Run it with groundflow, giving this folder or its Hub name:

```python
from groundflow import Predictor

click = Predictor.from_pretrained("MODEL").predict("screenshot.png", "Open the settings")
print(click.x, click.y)
```

`groundflow serve MODEL` answers over HTTP."""
COORDINATES_USE = "It writes its click as coordinates. In a groundflow config, name it as an experiment's `generator`."


def write_card(
    name: str,
    hub_backbone: str | None,
    experiment: TrainedExperiment,
    training: Path,
    sources: Mapping[str, Path],
    scores: Mapping[str, Path],
    out: Path,
) -> None:
    """The paths are of `training.json`, each source's `summary.json` and each benchmark's `metrics.json`."""
    is_mask, trained = experiment.objective == "mask", _read(training)
    header = {"pipeline_tag": "image-text-to-text", "tags": ["gui-grounding", "groundflow", *["seg2click"] * is_mask]}
    # A local backbone's path is nobody else's business.
    backbone = hub_backbone or Path(experiment.backbone).name
    data = [
        (source, f"{(n := _read(path))['sampled']:,}", f"{n['sampled_targets']:,}") for source, path in sources.items()
    ]
    recipe = [
        (key, json.dumps(value, ensure_ascii=False)) for key, value in experiment.keyed().items() if value is not None
    ]
    results = [(benchmark, *_score(_read(path))) for benchmark, path in scores.items()]
    parts = [
        f"---\n{yaml.safe_dump(header | ({'base_model': hub_backbone} if hub_backbone else {}))}---",
        f"# {_plain(name)}",
        f"Given a screenshot and an instruction, this model finds the place to click. It was trained from "
        f"{_plain(backbone)}. {MASK_USE if is_mask else COORDINATES_USE}",
        "## Scores",
        _table(("benchmark", "Hit@1", "95% interval", "examples", "on training screenshots"), results)
        if results
        else "It has not been scored on a benchmark.",
        "## Training data",
        _table(("source", "records", "targets"), data),
        "## Recipe",
        f"Training took {count(trained['steps'], 'step')} on {trained['records']:,} of those records.",
        _table(("setting", "value"), recipe),
    ]
    (out / CARD).write_bytes(_signed("\n\n".join(parts).encode() + b"\n\n"))


def place_card(card: Path, model: Path) -> None:
    """Copy the card from its folder to the model's, unless a README.md there was written or edited by someone."""
    target = model / MODEL_CARD
    is_ours = not target.is_symlink() and (not target.exists() or _is_unedited(target.read_bytes()))
    if is_ours and (card / CARD).exists():
        with suppress(PermissionError):  # The model is a colleague's.
            write_atomically(target, (card / CARD).read_bytes())


def _signed(text: bytes) -> bytes:
    return (
        text + f"<!-- groundflow keeps this card current until it is edited. {sha256(text).hexdigest()} -->\n".encode()
    )


def _is_unedited(content: bytes) -> bool:
    return content == _signed(content.rpartition(b"<!--")[0])


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def _score(metrics: dict[str, Any]) -> tuple[str, ...]:
    hit, interval, leaked = metrics["hit_at_1"], metrics["interval"], metrics["leaked"]
    return (
        "no labels" if hit is None else f"{hit:.1%}",
        "{:.1%} to {:.1%}".format(*interval) if interval else "",
        f"{metrics['examples']:,}",
        "unknown" if leaked is None else f"{leaked:,}",
    )


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *(map(_plain, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plain(text: str) -> str:
    """So that Markdown shows it as it is."""
    return re.sub(r"[\\`*<>\[\]|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
