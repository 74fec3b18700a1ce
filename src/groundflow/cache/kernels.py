"""Compiled kernels, kept in the store: their usual homes are folders that a cluster's next node may not have."""

import os
import re
from pathlib import Path

from groundflow.cache.store import MEMO, Store


def kernels_folder(store: Store) -> Path:
    return store.root / MEMO / "kernels"


def keep_kernels_in(store: Store) -> None:
    """For this process and those that it starts. Call it before torch is imported. The user's own choices stand."""
    # Kernels come with libraries, which cannot be loaded from such a disk.
    if store.folder.exists() and os.statvfs(store.folder).f_flag & getattr(os, "ST_NOEXEC", 0):
        return
    folder = kernels_folder(store).absolute()
    # Inductor does not quote the path in its compiler's command.
    if not re.search(r"""[\s'"\\]""", str(folder)):
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder / "inductor"))
    os.environ.setdefault("TRITON_CACHE_AUTOTUNING", "1")
    if "TRITON_HOME" not in os.environ:
        os.environ.setdefault("TRITON_CACHE_DIR", str(folder / "triton"))
