"""Generated screens."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from groundflow.config.base import Section


class ScreensSettings(Section):
    """Generated application screens, drawn into `results/screens/<name>/` as `screens.json` and `images/`."""

    count: PositiveInt
    """Screens to draw."""
    seed: NonNegativeInt
    """Sets with different seeds share no screen."""
    style: Literal["app", "desktop"] = "app"
    """`app` is 512 × 512 pixels, with targets of about one SmolVLM token.
    `desktop` is 2560 × 1440, with 24 small targets."""
    swapped_labels: float = Field(0.0, ge=0, le=1)
    """Share of targets that get another element's instruction. `swapped.jsonl` lists them."""
