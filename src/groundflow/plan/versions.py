"""Each stage's version. Raise one when the stage gives another output for the same inputs and settings.

That makes every user compute the stage again, so say in the changelog what reruns and why. A stage that is not listed
is at version 1. `generators`, `re-ranking` and `zoom` are not stages: each covers some jobs of `predict`.
"""

VERSIONS: dict[str, int] = {
    "convert": 2,
    "verify_images": 2,
    "verify_source": 2,
    "read_benchmark": 2,
    "import_predictions": 2,
    "score": 2,
    "audit_prober": 2,
    "judge_clicks": 2,
    "screen_labels": 2,
    "generators": 2,
    "re-ranking": 2,
    "zoom": 2,
}


def version(name: str) -> int:
    return VERSIONS.get(name, 1)


def part_version(name: str) -> dict[str, int]:
    """An unnamed input for only some of a stage's jobs, such as the predictions of generators."""
    return {f"version of {name}": version(name)} if name in VERSIONS else {}
