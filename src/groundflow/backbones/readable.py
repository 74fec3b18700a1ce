"""A model's folder as transformers can read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from groundflow.backbones.folders import model_files
from groundflow.backbones.registry import PROCESSOR_CONFIGS, RENAMED_CLASSES
from groundflow.backbones.support import check_supported
from groundflow.errors import UserError


@contextmanager
def readable_copy(folder: Path) -> Iterator[Path]:
    """Links to the model's files, as transformers can read them. It sees no adapter, and so applies none twice."""
    check_supported(folder)
    with TemporaryDirectory() as copy:
        for name, file in model_files(folder).items():
            if name in PROCESSOR_CONFIGS:
                content = file.read_bytes()
                for old, new in RENAMED_CLASSES.items():
                    content = content.replace(old.encode(), new.encode())
                Path(copy, name).write_bytes(content)
            else:
                Path(copy, name).symlink_to(file.resolve())
        yield Path(copy)


@contextmanager
def processor_files(folder: Path) -> Iterator[Path]:
    """A `readable_copy` whose faults are reported as the folder's."""
    with readable_copy(folder) as copy:
        try:
            yield copy
        except (OSError, ValueError) as error:
            reason = str(error).replace(str(copy), str(folder))[:300]
            raise UserError(f"{folder}: its tokenizer or processor cannot be read: {reason}") from error
