"""For the rule generate_screens. A folder of pages is in the key by its files' names and bytes, not by its path."""

from functools import partial
from pathlib import Path
from typing import Any

from groundflow.config.screens import ScreensSettings
from groundflow.data.screens.folder import site_files
from groundflow.errors import UserError
from groundflow.plan.arguments import File, FromDisk, NotInKey
from groundflow.plan.graph import Wildcards


def settings(w: Wildcards) -> ScreensSettings | NotInKey:
    screens = w.config.screens[w.screens]
    return NotInKey(screens) if isinstance(screens.pages, Path) else screens


def folder(w: Wildcards) -> dict[str, Any]:
    screens = w.config.screens[w.screens]
    if not isinstance(pages := screens.pages, Path):
        return {}
    if w.config.root.resolve().is_relative_to(pages.resolve()):
        raise UserError(
            f"screens.{w.screens}.pages holds this project's own results, so it would change with every run. "
            "Move the pages into a folder of their own."
        )
    return {"settings": screens.model_copy(update={"pages": None}), "pages": FromDisk(partial(_files, pages), (pages,))}


def _files(folder: Path) -> dict[str, File]:
    return {name: File(file) for name, file in site_files(folder).items()}
