"""From the name that a record gives its screenshot to a file in the images folder."""

import filecmp
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from groundflow.data.boxes import BadRecord

LEADS_OUT = "path leads out of the images folder"
NO_IMAGE = "malformed record: it names no image"
_DRIVE = re.compile(r"[A-Za-z]:/")
# Label Studio's name for a file that was uploaded to it.
_UPLOAD = re.compile(r"upload/(?:\d+/)?((?:[0-9a-f]{8}-)?(.+))")


def normal_name(image: Any) -> str:
    """Judged by its text alone, so it does not depend on where the images are. An absolute path stays absolute."""
    if type(image) is list:
        if len(image) != 1:
            raise BadRecord(f"not one image: the record names {len(image)}")
        image = image[0]
    if type(image) is not str or not image or "\0" in image:
        raise BadRecord(f"malformed record: its image is {str(image)[:40]!r}, not a path" if image else NO_IMAGE)
    name = posixpath.normpath(image.replace("\\", "/"))
    if name.partition("/")[0] == "..":
        raise BadRecord(f"{LEADS_OUT}: {image}")
    return name


def relative_name(folder: Path, name: str) -> tuple[str | None, str]:
    """Its path in the folder, or None; and, where it is named at another place, the folder that it was in then."""
    if not (name.startswith("/") or _DRIVE.match(name)):
        return name, ""
    if name.startswith("/"):
        # The record and the config may each spell the folder through a link.
        for spelled in (os.path.abspath, os.path.realpath):
            if (whole := spelled(name)).startswith(start := spelled(folder).rstrip("/") + "/"):
                return whole.removeprefix(start), ""
    for slash in re.finditer("/", name):
        tail = name[slash.end() :]
        if not tail.startswith("/") and _is_file(folder / tail):
            is_another = _is_file(Path(name)) and not filecmp.cmp(name, folder / tail, shallow=False)
            return (None, "") if is_another else (tail, name[: slash.end()])
    return None, ""


def on_disk(folder: Path, name: str) -> str | None:
    """The file's own name. Links that the folder's owner put in it are followed."""
    return next((one for one in _spellings(folder, name) if _is_file(folder / one)), None)


def is_upload(name: str) -> bool:
    return bool(_UPLOAD.fullmatch(name))


def _spellings(folder: Path, name: str) -> Iterator[str]:
    yield name
    # macOS takes an accented letter and a letter with its accent as one name, so its copies may hold either.
    yield from (unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    yield name.removeprefix(f"{folder.name}/")
    if upload := _UPLOAD.fullmatch(name):
        yield from upload.groups()


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (unlike Path.is_file, it takes a name that is too long)
