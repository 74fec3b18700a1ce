import os
from unittest.mock import patch

import pytest

from groundflow.cache.kernels import keep_kernels_in
from groundflow.cache.store import Store


@pytest.mark.parametrize(
    ("project", "given", "kept"),
    [("plain", {}, {"inductor", "triton"}), ("a space", {}, {"triton"}), ("plain", {"TRITON_HOME": "/"}, {"inductor"})],
)
def test_a_cache_moves_to_the_store_unless_it_would_fail_there_or_the_user_chose(project, given, kept, tmp_path):
    with patch.dict(os.environ, given, clear=True):
        keep_kernels_in(Store(tmp_path / project))
        found = {value for name, value in os.environ.items() if name.endswith("CACHE_DIR")}
    assert found == {str(tmp_path / project / "store/memo/kernels" / name) for name in kept}
