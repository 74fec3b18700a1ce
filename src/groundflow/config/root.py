"""The whole config, and the checks that span its sections."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from groundflow.config.base import Section
from groundflow.config.data import BenchmarkSettings, ImportedExperiment, SourceSettings
from groundflow.config.endpoint import EndpointExperiment
from groundflow.config.generation import GeneratorExperiment
from groundflow.config.probing import ProberSettings, RefinedExperiment
from groundflow.config.resources import Resources
from groundflow.config.screens import ScreensSettings
from groundflow.config.sweeps import SweepRun
from groundflow.config.training import CheckpointExperiment, TrainedExperiment

# An experiment's kind is told by which of these keys it has.
KINDS: dict[str, type[Section]] = {
    "backbone": TrainedExperiment,
    "checkpoint": CheckpointExperiment,
    "generator": GeneratorExperiment,
    "endpoint": EndpointExperiment,
    "refine": RefinedExperiment,
    "predictions": ImportedExperiment,
}
ModelExperiment = TrainedExperiment | CheckpointExperiment | GeneratorExperiment
Experiment = ModelExperiment | EndpointExperiment | RefinedExperiment | ImportedExperiment


def suggest(word: str, choices: Collection[str]) -> str:
    if nearest := get_close_matches(word, choices, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(choices)}." if choices else "The config has none."


def kind_of(settings: Any) -> type[Section]:
    keys = list(settings) if isinstance(settings, dict) else []
    if len(found := [kind for kind in KINDS if kind in keys]) == 1:
        return KINDS[found[0]]
    near = [match for key in keys for match in get_close_matches(key, KINDS, n=1, cutoff=0.75)]
    hint = f" Did you mean `{near[0]}`?" if near and not found else ""
    raise ValueError(f"an experiment needs exactly one of the keys {', '.join(KINDS)}.{hint}")


def _experiment(settings: Any) -> Section:
    return kind_of(settings).model_validate(settings)


def _name(name: str) -> str:
    if not re.fullmatch(r"\w([\w.+ -]{0,98}\w)?", name):
        raise ValueError(
            "a name is used as a folder's name. Use up to 100 letters, digits or `_`, "
            "with `.`, `+`, `-` or spaces only between them"
        )
    return name


Name = Annotated[str, BeforeValidator(_name)]


class Config(Section):
    """Every section is optional. Paths are relative to the working directory.
    Keys that start with `x-` are ignored, so you can use them for YAML anchors and for your own rules."""

    screens: dict[Name, ScreensSettings] = Field(default={})
    """Sets of labelled screenshots to generate, by name. Sources and benchmarks can use them."""
    sources: dict[Name, SourceSettings] = Field(default={})
    """Training data, by name."""
    data_config: Path | None = None
    """GUI-Actor's or Seg2Click's `data_config.yaml`, whose entries are added to `sources`.
    Its paths are relative to that file."""
    benchmarks: dict[Name, BenchmarkSettings] = Field(default={})
    """The data that every experiment is scored on, by name."""
    experiments: dict[Name, Annotated[Experiment, BeforeValidator(_experiment)]] = Field(default={})
    """The models to train or score, by name. Each has exactly one of the keys `backbone`, `checkpoint`, `generator`,
    `endpoint`, `refine` and `predictions`. Add a `sweep`, such as `{seed: [1, 2, 3]}`, to get a run for each value."""
    prober: ProberSettings | None = None
    """A second model that judges clicks and labels. Without this section, nothing is probed."""
    resources: Resources = Resources()
    """The partitions, GPUs, memory and time that jobs ask for."""
    sweep_runs: dict[str, SweepRun] = Field(default={})
    """groundflow fills this in for each run of a `sweep`. You never need to write it."""

    _root: Path = Path()

    @property
    def root(self) -> Path:
        """Holds `results/`, `store/` and `logs/`: the working directory, or a module's prefix."""
        return self._root

    @property
    def needs_images(self) -> bool:
        """Whether any model looks at the benchmarks' screenshots. Imported clicks are scored without them."""
        return bool(self.prober) or not all(isinstance(each, ImportedExperiment) for each in self.experiments.values())

    def sources_of(self, experiment: TrainedExperiment) -> list[str]:
        """By name, so that the order of the config's lines changes no model."""
        return sorted(set(experiment.sources or self.sources))

    def benchmarks_of(self, experiment: Experiment) -> list[str]:
        return list(experiment.predictions if isinstance(experiment, ImportedExperiment) else self.benchmarks)

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        for name, experiment in self.experiments.items():
            where = f"experiments.{name}"
            if isinstance(experiment, TrainedExperiment):
                self._check_training(where, experiment)
            elif isinstance(experiment, RefinedExperiment):
                self._check_refinement(where, experiment)
            elif isinstance(experiment, ImportedExperiment):
                _require(f"{where}.predictions", experiment.predictions, "benchmark", self.benchmarks)
        for name, benchmark in self.benchmarks.items():
            if benchmark.source:
                _require(f"benchmarks.{name}.source", [benchmark.source], "source", self.sources)
                if not self.sources[benchmark.source].holdout:
                    raise ValueError(
                        f"benchmarks.{name} would be empty: give `{benchmark.source}` a `holdout`, such as 0.05."
                    )
        if self.prober:
            _require("prober.audit_on", filter(None, [self.prober.audit_on]), "benchmark", self.benchmarks)
            _require("prober.screen_labels", self.prober.screen_labels, "source", self.sources)
        return self

    def _check_training(self, where: str, experiment: TrainedExperiment) -> None:
        if not self.sources:
            raise ValueError(f"{where} has nothing to train on. Add `sources` or `data_config`.")
        _require(f"{where}.sources", experiment.sources or [], "source", self.sources)
        if twice := [name for name, times in Counter(experiment.sources).items() if times > 1]:
            raise ValueError(f"{where}.sources lists `{twice[0]}` twice. List it once, and give the source a `weight`.")
        if experiment.min_label_score is not None and not self.prober:
            raise ValueError(f"{where}.min_label_score needs a `prober` section.")
        if (gpus := self.resources.training.gpus * self.resources.training.nodes) > experiment.batch_size:
            raise ValueError(
                f"{where} has {experiment.batch_size} records a step, so {gpus - experiment.batch_size} of its {gpus} "
                "GPUs would do nothing. Ask for fewer under `resources.train`, or raise `batch_size`."
            )

    def _check_refinement(self, where: str, experiment: RefinedExperiment) -> None:
        _require(f"{where}.refine", [experiment.refine], "experiment", self.experiments)
        refined = self.experiments[experiment.refine]
        if not isinstance(refined, ModelExperiment | EndpointExperiment):
            raise ValueError(f"{where}.refine must name an experiment with neither `refine` nor `predictions`.")
        if experiment.rerank and not self.prober:
            raise ValueError(f"{where}.rerank needs a `prober` section.")
        writes = isinstance(refined, TrainedExperiment) and refined.objective == "coordinates"
        if experiment.rerank and (writes or isinstance(refined, GeneratorExperiment | EndpointExperiment)):
            raise ValueError(f"{where}.rerank needs a mask, and `{experiment.refine}` has no mask. Use `zoom` instead.")
        if experiment.abstain_below and isinstance(refined, EndpointExperiment):
            raise ValueError(f"{where}.abstain_below needs a confidence, and an endpoint gives none. Remove it.")


def _require(where: str, names: Iterable[str], kind: str, known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{where}: there is no {kind} named `{name}`. {suggest(name, known)}")
