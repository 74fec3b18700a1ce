"""The files of a folder of pages: those that a page may load, and so those that decide its screens."""

import os
from pathlib import Path

from groundflow.errors import UserError


def site_files(folder: Path) -> dict[str, Path]:
    """By their paths in the site, in order. Hidden ones are left out. Links are followed, but never round a loop."""
    if not folder.is_dir():
        raise UserError(f"`pages` must be a folder of HTML, or a list of URLs. There is no folder {folder}.")
    files = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {each.resolve() for each in (here, *here.parents)}
        folders[:] = [name for name in folders if not name.startswith(".") and (here / name).resolve() not in above]
        for file in (here / name for name in names if not name.startswith(".")):
            if file.is_file():
                files[file.relative_to(folder).as_posix()] = file
    return dict(sorted(files.items()))
