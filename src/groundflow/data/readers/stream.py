"""Reads a user's JSON array or JSONL of any size, a window at a time.

msgspec decodes each window in one call, up to a guessed start of a record; a wrong guess cannot parse. What it
refuses goes to the standard library, which takes NaN and half a surrogate pair, and locates a real fault.
"""

import codecs
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from groundflow.errors import UserError

WINDOW = 1 << 16  # stays in the CPU's cache, and under the size at which malloc asks the kernel for fresh pages
MAX_RECORD_BYTES = 16 << 20
MAX_DOCUMENT_BYTES = 1 << 30  # of a file that is one object, as COCO's are
MAX_DEPTH = 64

_FIRST_KEY = re.compile(rb'\{\s*"[^"]*"')
_SPACE = re.compile(r"[ \t\r\n]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_batches(path: Path, usual: Any = dict[str, str]) -> Iterator[list[Any]]:
    """The file's values in order. Those that fit `usual`, a type of bounded depth, may come as that type."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        reader = _Reader(path, file.fileno(), usual)
        while reader.position < reader.size:
            batch = reader.quickly() or reader.carefully()
            reader.count += len(batch)
            yield batch


class _Reader:
    """Between batches, `position` is at the first byte of a value."""

    def __init__(self, path: Path, descriptor: int, usual: Any) -> None:
        self.path, self.descriptor, self.size = path, descriptor, os.fstat(descriptor).st_size
        self.position = self.count = 0
        self._take(codecs.BOM_UTF8)
        self.in_array = self._take(b"[")
        if self.in_array and self.position == self.size:
            raise self._fault(self.position, "the file ends before the array does")
        if self.in_array and self._take(b"]") and self.position < self.size:
            raise self._fault(self.position, "more follows the end of the array")
        self.usual, self.any = msgspec.json.Decoder(list[usual] if self.in_array else usual), msgspec.json.Decoder()

    def quickly(self) -> list[Any]:
        window = self._read(WINDOW)
        key = _FIRST_KEY.match(window)
        cut = window.rfind(key[0]) if key else 0
        comma = window.rfind(b",", 0, cut)
        if not cut or (self.in_array and window[comma:cut].rstrip(b" \t\r\n") != b","):
            return []
        body = b"".join((b"[", memoryview(window)[:comma], b"]")) if self.in_array else window[:cut]
        for decoder in (self.usual, self.any):
            try:
                batch = decoder.decode(body) if self.in_array else decoder.decode_lines(body)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                continue
            if decoder is self.any and _too_deep(batch):
                break
            self.position += cut
            return batch
        return []

    def carefully(self) -> list[Any]:
        """At least one value, from a window that grows until it holds one."""
        length = WINDOW
        while True:
            last = self.position + length >= self.size
            try:
                text = codecs.getincrementaldecoder("utf-8")().decode(self._read(length), last)
            except UnicodeDecodeError as error:
                raise self._fault(self.position + error.start, "this is not UTF-8; save the file as UTF-8") from None
            batch: list[Any] = []
            start = 0
            try:
                while start < len(text):
                    value, start = self._value(text, start, last)
                    batch.append(value)
            except json.JSONDecodeError as error:
                cut_short = not last and (error.pos > len(text) - 16 or error.msg.startswith("Unterminated"))
                if not batch and not cut_short:
                    raise self._fault(self.position + len(text[: error.pos].encode()), error.msg) from None
            if batch:
                self.position += len(text[:start].encode())
                return batch
            if length < MAX_RECORD_BYTES:
                length *= 2
            elif not self.in_array and not self.count and self.size <= MAX_DOCUMENT_BYTES:
                length = self.size
            else:
                limits = f"{MAX_RECORD_BYTES >> 20} MiB ({MAX_DOCUMENT_BYTES >> 30} GiB for a file that is one object)"
                raise self._fault(self.position, f"a record is over the limit of {limits}")

    def _value(self, text: str, start: int, last: bool) -> tuple[Any, int]:
        """The value at `start`, and where the next one starts."""
        try:
            value, end = json.JSONDecoder().raw_decode(text, start)
            if _too_deep([value]):
                raise RecursionError
        except RecursionError:
            raise json.JSONDecodeError(f"nested deeper than the limit of {MAX_DEPTH}", text, start) from None
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise json.JSONDecodeError("a number has too many digits", text, start) from None
        if _SURROGATE.search(text, start, end):
            # Scraped text is often cut inside an emoji, and half a pair cannot be written as UTF-8.
            whole = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            value = json.loads(whole)
        end = _skip_space(text, end)
        closed = not self.in_array
        if self.in_array:
            if text[end : end + 1] not in (",", "]"):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, end)
            closed, end = text[end] == "]", _skip_space(text, end + 1)
            if closed and end < len(text):
                raise json.JSONDecodeError("more follows the end of the array", text, end)
        if end == len(text) and not (last and closed):
            raise json.JSONDecodeError("the file ends before the array does", text, end)
        return value, end

    def _read(self, length: int) -> bytes:
        return os.pread(self.descriptor, length, self.position)

    def _take(self, expected: bytes) -> bool:
        """Passes these bytes if they come next, and then any white space."""
        found = self._read(len(expected)) == expected
        self.position += len(expected) * found
        while (window := self._read(4096)) and (spaces := len(window) - len(window.lstrip())):
            self.position += spaces
        return found

    def _fault(self, offset: int, cause: str) -> UserError:
        line = column = 1
        for start in range(0, offset, WINDOW):
            block = os.pread(self.descriptor, min(WINDOW, offset - start), start)
            line += block.count(b"\n")
            column = (1 if b"\n" in block else column) + len(block.rpartition(b"\n")[2].decode("utf-8-sig", "ignore"))
        place = f"line {line}, column {column} (byte {offset}, record {self.count})"
        return UserError(f"Cannot read {self.path} as a JSON array or JSONL: at {place}: {cause}.")


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _too_deep(values: list[Any]) -> bool:
    for _ in range(MAX_DEPTH + 1):
        nested = [value for value in values if type(value) in (dict, list)]
        if not nested:
            return False
        values = [child for value in nested for child in (value.values() if type(value) is dict else value)]
    return True
