"""What the config says about its experiments: which are repeats with another seed, and what their sweeps vary."""

import json
from collections import defaultdict
from typing import Any

from groundflow.config.sweeps import is_seed, without_seeds


class Experiments:
    def __init__(self, config: dict[str, Any]) -> None:
        self.settings: dict[str, dict[str, Any]] = config["experiments"]
        self._runs = {name: run for name, run in config.get("sweep_runs", {}).items() if name in self.settings}
        self.swept = list(dict.fromkeys(setting for run in self._runs.values() for setting in run["swept"]))
        self.swept_but_seeds = [setting for setting in self.swept if not is_seed(setting)]
        self.group = {name: self._runs[name]["group"] if name in self._runs else name for name in self.settings}
        """For each experiment, its group of runs that differ only in their seed."""
        self._group_written_out_seeds()

    def sweep(self, name: str) -> str:
        """The name in the user's config."""
        return self._runs[name]["sweep"] if name in self._runs else self.group[name]

    def refines(self, name: str) -> str | None:
        return self.settings[name].get("refine")

    def seed(self, name: str) -> int | None:
        seed = self.value(name, "seed")
        return self.value(name, "sampling.seed") if seed is None else seed

    def value(self, name: str, setting: str) -> Any:
        """A refinement also has the settings of what it refines. None where the experiment has no such setting."""
        outer, _, inner = setting.partition(".")
        if outer not in self.settings[name] and (refined := self.refines(name)):
            return self.value(refined, setting)
        value = self.settings[name].get(outer)
        return (value.get(inner) if isinstance(value, dict) else None) if inner else value

    def run_cells(self, name: str) -> dict[str, Any]:
        """The swept settings, as a table shows them."""
        return {setting: _cell(self._shown(name, setting)) for setting in self.swept}

    def group_cells(self, name: str) -> dict[str, Any]:
        """The same for that run's group."""
        return {setting: _cell(without_seeds(self._shown(name, setting))) for setting in self.swept_but_seeds}

    def _shown(self, name: str, setting: str) -> Any:
        """A swept section is shown as it was written: `augment: true`, and not all the defaults that it stands for."""
        value, written = self.value(name, setting), self._runs.get(name, {}).get("swept", {}).get(setting)
        if written is None or not isinstance(value, dict | None):
            return value
        return written if written == "null" else json.loads(written)

    def _group_written_out_seeds(self) -> None:
        """Experiments outside a sweep are repeats too, where all but their seeds is equal."""
        alike = defaultdict(list)
        for name, settings in self.settings.items():
            if name not in self._runs and self.seed(name) is not None:
                whole = settings | {"refine": self.settings.get(self.refines(name) or "")}
                alike[json.dumps(without_seeds(whole), sort_keys=True)].append(name)
        for names in alike.values():
            # The same seed twice is one run under two names, which would pass for perfect agreement.
            repeats = sorted({self.seed(name): name for name in reversed(names)}.values(), key=names.index)
            self.group.update(dict.fromkeys(repeats, ", ".join(repeats)))


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict | bool) else value
