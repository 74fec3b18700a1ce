import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The public test data, which is not part of this repository."""
    folder = Path(os.environ.get("GROUNDFLOW_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        reason = f"no test data at {folder}: set GROUNDFLOW_TEST_DATA"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return folder.resolve()


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """`tiny_backbone(family)` is a folder with a tiny random model, its tokenizer and its processor."""
    root = tmp_path_factory.mktemp("backbones")

    def build(family):
        from tests.tiny_models import save_tiny_backbone

        if not (root / family).exists():
            save_tiny_backbone(family, root / family)
        return root / family

    return build
