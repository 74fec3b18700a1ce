"""Experiments that train a model, or evaluate a Seg2Click model. The defaults are the paper's recipe."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from groundflow.config.base import ModelSettings, Section, Unkeyed

Cut = Literal["none", "vision", "all"] | Annotated[int, Field(ge=0, strict=True)]
Queries = Literal["conversation", "independent"]
Factor = Annotated[float, Field(ge=0.05, le=10)]
STORED_VIEWS = 3


class Augmentation(Section):
    """Trains on square crops of the screenshots too, such as zoom makes. `augment: true` takes these defaults."""

    share: float = Field(0.5, gt=0, le=1)
    """Chance that a record is seen as a crop, and not whole."""
    crop: tuple[Factor, Factor] = (0.35, 0.8)
    """Range of a crop's side, as a share of the screenshot's shorter side. A crop ends at the screenshot's edges."""
    scale: tuple[Factor, Factor] = (0.75, 1.5)
    """Range of the factor by which a crop is then resized."""
    views: PositiveInt | None = None
    """Different crops of each record. By default 3 where prefeatures are stored, and else a new one each time."""

    @field_validator("crop", "scale")
    @classmethod
    def _rises(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] > bounds[1]:
            raise ValueError(f"the lower end comes first: {sorted(bounds)}")
        return bounds


class CheckpointExperiment(ModelSettings):
    """Evaluates a finished Seg2Click checkpoint."""

    checkpoint: Annotated[str, Unkeyed]
    """A Hub name or a folder."""
    system_prompt: str | None = None
    """Required where the checkpoint records none, as the released ones do."""


class TrainedExperiment(ModelSettings):
    """Trains a model."""

    backbone: Annotated[str, Unkeyed]
    """A Hub name or a folder. A Seg2Click checkpoint is fine-tuned, and keeps its decoder."""
    sources: Annotated[list[str] | None, Unkeyed] = Field(None, min_length=1)
    """The sources to train on. By default all."""
    objective: Literal["mask", "coordinates"] = "mask"
    """What the model learns: Seg2Click's mask, or to write the target's centre as text."""
    freeze: Cut = "none"
    """Where the frozen part ends: `none`, `vision`, a language block's number, or `all`."""
    prefeatures: bool = True
    """Store the frozen part's output once. `false` computes it on the fly, and needs no disk."""
    queries: Queries | None = None
    """`conversation`: later instructions see earlier ones. `independent`: each sees only the screenshot.
    By default `independent` under `freeze: all`, else `conversation`."""
    system_prompt: str | None = None
    """By default the backbone's, where it is a checkpoint, else groundflow's own. Where every record has a system
    turn, the checkpoint records the commonest of those."""
    max_targets: PositiveInt | None = None
    """Use only this many of a record's instructions (twice as many turns). By default all."""
    max_tokens: PositiveInt = 24_576
    """A longer sequence stops the run before training."""
    min_label_score: float | None = Field(None, ge=0, le=1)
    """Leave out the targets that the prober scores lower than this."""
    validation_share: float = Field(0.0, ge=0, lt=1)
    """Share of screenshots held out, on which Hit@1 is measured during training."""
    validation_seed: int = Field(42, ge=0, lt=2**32)
    """Decides which screenshots are held out."""
    augment: Augmentation | None = None
    """`true`, or a section, adds random crops and rescalings."""

    epochs: PositiveInt = 1
    """Passes over the data."""
    max_steps: PositiveInt | None = None
    """Train for exactly this many steps, whatever `epochs` says."""
    batch_size: PositiveInt = 32
    """Records in an optimizer step, over all GPUs."""
    learning_rate: PositiveFloat = 1e-4
    """AdamW's peak rate, which decays on a cosine."""
    warmup_steps: NonNegativeInt = 0
    """Steps of linear warm-up."""
    weight_decay: float = Field(0.0, ge=0)
    """AdamW's decay."""
    max_grad_norm: PositiveFloat = 1.0
    """Gradients are clipped to this norm."""
    seed: int = Field(42, ge=0, lt=2**32)
    """Of initialisation, order and dropout."""
    lora_rank: PositiveInt = 16
    """LoRA's r."""
    lora_alpha: PositiveInt = 32
    """LoRA's alpha."""
    lora_dropout: float = Field(0.05, ge=0, lt=1)
    """LoRA's dropout."""
    decoder_channels: PositiveInt = 1024
    """The mask decoder's width. A checkpoint's decoder keeps its own."""
    validation_steps: PositiveInt = 1000
    """Steps between validations. The last step is validated too, and so is each snapshot."""
    snapshot_steps: PositiveInt | None = None
    """Keep a usable snapshot of the model every this many steps, and score it on the benchmarks."""
    keep_best: bool = False
    """Make the snapshot with the best validation Hit@1 the model. By default the last step is."""

    strategy: Annotated[Literal["ddp", "zero2", "zero3"], Unkeyed] = "ddp"
    """How ranks share the work. The ZeRO stages need DeepSpeed."""
    pack_tokens: Annotated[PositiveInt | Literal["auto"], Unkeyed] = "auto"
    """Tokens in one forward pass; a longer record goes alone. `auto` suits the model and the device."""
    checkpoint_vision: Annotated[bool | Literal["auto"], Unkeyed] = "auto"
    """Gradient checkpointing in the vision tower. `auto` covers as many blocks as each pack needs to fit in memory."""
    checkpoint_language: Annotated[bool | Literal["auto"], Unkeyed] = "auto"
    """The same, in the language model."""
    compile: Annotated[bool, Unkeyed] = True
    """On a GPU, fuse norms, rotary embeddings, activations and the loss with torch.compile."""
    workers: Annotated[NonNegativeInt | None, Unkeyed] = None
    """Processes that load data for each rank. By default its spare cores, up to 12, on a GPU, and none on a CPU."""
    save_minutes: Annotated[float, Unkeyed] = Field(15.0, ge=0)
    """Time between saves of the resume state."""
    report_to: Annotated[list[Literal["wandb", "mlflow"]], Unkeyed] = Field([])
    """Trackers that get the curves, beside TensorBoard."""

    @field_validator("system_prompt")
    @classmethod
    def _is_supplied(cls, prompt: str | None) -> str | None:
        if prompt == "???":
            raise ValueError(
                "replace ??? with `grounding_system_message` from Seg2Click's constants.py. That code prompts every "
                "model with it, and so would misprompt one that was trained with another"
            )
        return prompt

    @field_validator("augment", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return {} if value is True else None if value is False else value

    @field_validator("report_to", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        names = value if isinstance(value, list) else [value]
        return [name for name in names if name not in (None, "none", "tensorboard")]

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.objective == "coordinates" and self.freeze == "all":
            raise ValueError(
                "`objective: coordinates` has no decoder, so `freeze: all` would train nothing. Try `freeze: vision`"
            )
        if self.keep_best and not (self.snapshot_steps and self.validation_share):
            raise ValueError("keep_best chooses among snapshots by validation. Set snapshot_steps and validation_share")
        return self

    @property
    def views(self) -> int | None:
        """The crops that a record can be seen as. None where each is new."""
        if not self.augment:
            return 0
        return self.augment.views or (STORED_VIEWS if self.stores_vision else None)

    @property
    def independent_queries(self) -> bool:
        return self.queries == "independent" if self.queries else self.freeze == "all"

    @property
    def stores_vision(self) -> bool:
        return self.prefeatures and self.freeze != "none"

    @property
    def stores_language(self) -> bool:
        return self.stores_vision and self.freeze != "vision"
