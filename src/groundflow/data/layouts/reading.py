"""The one way in: from files to rows, and from a row of any layout to an entry."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from groundflow.config.data import Fields, Layout
from groundflow.data.advice import holds_annotations, list_fields, suggest_fields
from groundflow.data.boxes import BadRecord
from groundflow.data.fields import Finder, Row, has_prediction
from groundflow.data.files import log_repeats, merged_files
from groundflow.data.layouts import dialogues, flat, published, tools
from groundflow.data.layouts.entry import Entry
from groundflow.data.names import normal_name
from groundflow.data.readers.rows import row_batches
from groundflow.errors import UserError

# Whether a row has the layout's fields, and how to read it. The first that fits is the row's layout.
LAYOUTS: dict[Layout, tuple[Callable[[Row, Finder], bool], Callable[[Row, Finder], Entry]]] = {
    "ms-swift": (dialogues.fits_swift, dialogues.read_swift),
    "conversations": (dialogues.fits_dialogue, dialogues.read_dialogue),
    "coco": (tools.fits_coco, tools.read_coco),
    "label-studio": (tools.fits_label_studio, tools.read_label_studio),
    "osworld-g": (published.fits_osworld, published.read_osworld),
    "screenspot-pro": (published.fits_pro, published.read_pro),
    "screenspot": (published.fits_screenspot, published.read_screenspot),
    "rows": (flat.fits_rows, flat.read_rows),
}
# Training data has the same fields as these, with boxes in 0-1.
BENCHMARKS_ONLY = ("screenspot", "screenspot-pro")
ROWS_TRIED = 20
PREDICTIONS = "predictions"


class Reading:
    """How the rows of one source or benchmark are read. Embedded images are written into `images`."""

    def __init__(self, layout: Layout | None, fields: Fields, images: Path, *, is_benchmark: bool) -> None:
        self.layout, self.finder, self.images = layout, Finder(fields), images
        own_boxes = is_benchmark and not (fields.box or fields.point)
        self.recognised = [name for name in LAYOUTS if own_boxes or name not in BENCHMARKS_ONLY]

    def files(
        self, files: Sequence[Path], columns: Iterable[str] = (), usual: Any = dict[str, str]
    ) -> Iterator[tuple[Path, Iterator[list[Any]]]]:
        """Each file with its rows, in batches. Among several, one that adds no annotations has no rows."""
        wanted, merged = dict.fromkeys(columns, False) | self.finder.columns, merged_files(files)

        @cache
        def are_all_logs() -> bool:
            return all(self._other_content(next(row_batches(file, wanted), [])) for file in files)

        def rows_of(file: Path, usual: Any = dict[str, str]) -> tuple[Iterator[list[Any]], str | None]:
            batches = row_batches(file, wanted, usual)
            first = next(batches, [])
            content = self._other_content(first) if len(files) > 1 else None
            if content is None or (content == PREDICTIONS and are_all_logs()):
                return chain([first], batches), None
            return iter([]), content

        for file in files:
            batches, content = rows_of(file) if file in merged else rows_of(file, usual)
            if content:
                print(f"{file} holds {content}, and is not read.", file=sys.stderr)
            elif file in merged:
                others = (other for other in files if other not in merged[merged.index(file) :])
                seen = {self._identity(row) for other in others for batch in rows_of(other)[0] for row in batch}
                batches = self._without(seen, file, batches)
            yield file, batches

    def first_images(self, files: Sequence[Path]) -> Iterator[str]:
        """The names of each file's first few screenshots."""
        for file in files:
            for row in next(row_batches(file, self.finder.columns), [])[:ROWS_TRIED]:
                with suppress(BadRecord):
                    yield normal_name(self.entry(row).image)

    def layout_of(self, row: Any) -> Layout | None:
        if not isinstance(row, dict):
            return None
        if self.layout == "conversations":  # stands for training data, which may be in the element layout
            is_elements = "img_filename" in row and not published.fits_pro(row, self.finder)
            return self._first_fit(row, ["conversations", "rows"] if is_elements else ["conversations"])
        return self._first_fit(row, [self.layout] if self.layout else self.recognised)

    def entry(self, row: Any) -> Entry:
        if not (layout := self.layout_of(row)):
            raise BadRecord(f"malformed record: {self.misfit(row)}")
        entry = LAYOUTS[layout][1](row, self.finder)
        entry.image = self._image_name(entry.image, row)
        return entry

    def misfit(self, row: Any) -> str:
        """Why a row fits no layout, and what to do about it."""
        fault = f"It does not have the fields of `layout: {self.layout}`." if self.layout else "It fits no layout."
        if self.layout and isinstance(row, dict) and (fitting := self._first_fit(row, LAYOUTS)):
            return f"{fault} {list_fields(row)} They fit `layout: {fitting}`."
        advice = suggest_fields(row, self.finder, ("image", "instruction", "box"))
        also = " Remove `layout`." if advice and self.layout not in (None, "rows") else ""
        return f"{fault} {list_fields(row)}{advice}{also}"

    def _other_content(self, first: list[Any]) -> str | None:
        """What a file that starts with these rows holds, if not annotations."""
        rows = first[:ROWS_TRIED]
        if not any(self.layout_of(row) or holds_annotations(row) for row in rows):
            return "no annotations"
        return PREDICTIONS if any(map(has_prediction, rows)) else None

    def _without(self, seen: set[int], file: Path, batches: Iterator[list[Any]]) -> Iterator[list[Any]]:
        repeats = 0
        for batch in batches:
            new = [row for row in batch if self._identity(row) not in seen]
            repeats += len(batch) - len(new)
            yield new
        log_repeats(file, repeats)

    def _identity(self, row: Any) -> int:
        """The same for rows with the same screenshot, instructions and targets, whatever their other fields."""
        try:
            entry = self.entry(row)
        except BadRecord:
            return hash(repr(row))
        texts = entry.image, entry.record and entry.record["conversations"]
        marks = ((repr((one.instruction, one.shape)), *(one.box or one.point or ())) for one in entry.marks)
        return hash((repr(texts), *marks))

    def _first_fit(self, row: Row, names: Iterable[Layout]) -> Layout | None:
        return next((name for name in names if LAYOUTS[name][0](row, self.finder)), None)

    def _image_name(self, image: Any, row: Row) -> Any:
        if isinstance(image, list):
            return [self._image_name(one, row) for one in image]
        content, name = (image.get("bytes"), image.get("path")) if isinstance(image, dict) else (image, image)
        if not isinstance(content, bytes):
            return name.replace("\\", "/") if isinstance(name, str) else name
        # Rows repeat their screenshot, and two different ones may share a file name.
        suffix = PurePosixPath(str(row.get("file_name") or (name if isinstance(name, str) else ""))).suffix
        file = self.images / (hashlib.sha256(content).hexdigest() + (suffix if suffix[1:6].isalnum() else "")[:6])
        try:
            self.images.mkdir(exist_ok=True)
            # A killed job may have left half of it.
            if not file.exists() or file.stat().st_size != len(content):
                file.write_bytes(content)
        except OSError as error:
            raise UserError(f"Cannot write {file}: {error.strerror}.") from None
        return file.name
