"""The config that a workflow was given: by `--configfile`, by `configfile:`, or as a module's own."""

from pathlib import Path
from typing import Any

from snakemake.common.configfile import load_configfile

from groundflow import PROJECT
from groundflow.config.load import USERS_PREFIX, config_from, load_config
from groundflow.config.root import Config
from groundflow.errors import UserError

DEFAULT_CONFIG = Path("config/config.yaml")


class GivenConfig:
    """Is read late, so that `configfile:` can come after `include:`."""

    def __init__(self, workflow: Any) -> None:
        self.workflow, self.modifier = workflow, workflow.modifier
        self.root = Path(self.modifier.path_modifier.replace_prefix("results", "output")).parent
        # Beside the Snakefile, or beside its `workflow/`. The package's own Snakefile stands for a missing one.
        folder = Path(workflow.main_snakefile).parent
        folder = Path() if folder == PROJECT else folder.parent if folder.name == "workflow" else folder
        self.default = folder / DEFAULT_CONFIG
        if self._is_default() and self.default.exists():
            for_rules = load_configfile(self.default).items()
            self.settings.update({k: v for k, v in for_rules if str(k).startswith(USERS_PREFIX)} | self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        return self.modifier.globals["config"]

    @property
    def options(self) -> list[str]:
        """With which a `groundflow` command finds the same config."""
        given = self.workflow.config_settings
        return [
            *(["--directory", str(Path.cwd())] if self.workflow.overwrite_workdir else []),
            *(["--configfile", *map(str, given.configfiles)] if given.configfiles else []),
            *(["--config", *given.config_args] if given.config_args else []),
        ]

    def load(self) -> Config:
        if not self._is_default():
            return config_from(self.settings, [Path(file) for file in self.workflow.configfiles], self.root)
        if not self.modifier.is_main_snakefile():
            raise UserError("The groundflow module has no config. Add a line such as `config: config` to its `module`.")
        if not self.default.exists():
            raise UserError(
                f"There is no {self.default}. Name a config with --configfile, or run `groundflow init DIR`."
            )
        return load_config(self.default, overrides=self.workflow.config_settings.config)

    def _is_default(self) -> bool:
        """A user's config replaces the demo's, where `--config` alone only changes it."""
        if not self.modifier.is_main_snakefile():
            return not self.modifier.skip_configfile
        given = self.settings.keys() - self.workflow.config_settings.config.keys()
        return not self.workflow.configfiles and all(str(key).startswith(USERS_PREFIX) for key in given)
