import pytest

from groundflow.config.data import BenchmarkSettings
from groundflow.config.screens import ScreensSettings
from groundflow.data.benchmarks.prepare import prepare_benchmark
from groundflow.data.screens.generate import generate_screens


@pytest.fixture(scope="session")
def screens(tmp_path_factory):
    """Eight drawn screens as a benchmark: `examples.jsonl` and `images/`."""
    folder = tmp_path_factory.mktemp("screens")
    generate_screens(ScreensSettings(count=8, seed=70), folder)
    settings = BenchmarkSettings(path=folder / "screens.json", layout="conversations")
    prepare_benchmark(settings, True, 1, tmp_path_factory.mktemp("memo"), folder)
    return folder
