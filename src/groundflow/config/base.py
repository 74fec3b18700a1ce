"""What every section of the config shares."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt


class Unkeyed:
    """Marks a setting that changes how or where a job runs, but not its result."""


Precision = Literal["auto", "bf16", "fp32"]
MIN_PIXELS = 3136
MIN_ZOOM_SIZE = 64


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    def keyed(self) -> dict[str, Any]:
        """The settings that belong in a job's key."""
        fields = type(self).model_fields
        return self.model_dump(mode="json", exclude={name for name in fields if Unkeyed in fields[name].metadata})


class ModelSettings(Section):
    """How a vision-language model is loaded and shown a screenshot."""

    revision: Annotated[str | None, Unkeyed] = None
    """The branch, tag or commit of a Hub model. The model is downloaded once, and then stays at that commit."""
    max_pixels: int | None = Field(None, ge=MIN_PIXELS)
    """A larger screenshot is scaled down to this many pixels. The default is the value that a trained model records,
    or else 5,720,064 for Qwen and four tiles for SmolVLM."""
    precision: Precision = "auto"
    """The backbone's number format. `auto` is BF16 if the device has BF16 arithmetic, and FP32 if not."""
    shards: Annotated[PositiveInt, Unkeyed] = 1
    """How many jobs share the feature extraction, and the prediction on each benchmark."""
