"""Experiments that train a model, or evaluate a Seg2Click model. The defaults are the paper's recipe."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from groundflow.config.base import ModelSettings, Section, Unkeyed

Cut = Literal["none", "vision", "all"] | Annotated[int, Field(ge=0, strict=True)]
Queries = Literal["conversation", "independent"]
Factor = Annotated[float, Field(ge=0.05, le=10)]
STORED_VIEWS = 3


class Augmentation(Section):
    """Also trains on square crops of the screenshots, as zoom makes them. `augment: true` uses these defaults."""

    share: float = Field(0.5, gt=0, le=1)
    """The probability that a record is shown as a crop instead of whole."""
    crop: tuple[Factor, Factor] = (0.35, 0.8)
    """The range of a crop's side, as a share of the screenshot's shorter side. No crop leaves the screenshot."""
    scale: tuple[Factor, Factor] = (0.75, 1.5)
    """The range of the factor by which a crop is then resized."""
    views: PositiveInt | None = None
    """How many different crops each record has. The default is 3 with stored prefeatures, and unlimited without."""

    @field_validator("crop", "scale")
    @classmethod
    def _rises(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] > bounds[1]:
            raise ValueError(f"the lower end comes first: write {sorted(bounds)}")
        return bounds


class CheckpointExperiment(ModelSettings):
    """Scores a Seg2Click model that is already trained."""

    checkpoint: Annotated[str, Unkeyed]
    """The model, as a Hub name or a folder."""
    system_prompt: str | None = None
    """The system prompt. It is required if the model does not record one, as with Seg2Click's released models."""


class TrainedExperiment(ModelSettings):
    """Trains a model, and scores it. The defaults are the paper's settings, except for `max_targets` and the prompt."""

    backbone: Annotated[str, Unkeyed]
    """The model to start from, as a Hub name or a folder. A Seg2Click model keeps its decoder."""
    sources: Annotated[list[str] | None, Unkeyed] = Field(None, min_length=1)
    """The sources to train on. By default, all of them are used."""
    objective: Literal["mask", "coordinates"] = "mask"
    """Whether the model learns to draw Seg2Click's mask, or to write the target's centre as text."""
    freeze: Cut = "none"
    """How much of the backbone is frozen: `none`, the `vision` tower, or `all`. A number k freezes the vision tower and
    the first k language blocks."""
    prefeatures: bool = True
    """Compute the frozen part's output once, and store it. `false` computes it at every step, and needs no disk."""
    queries: Queries | None = None
    """`conversation`: later instructions see earlier ones. `independent`: each sees only the screenshot.
    By default `independent` under `freeze: all` or `read_attention`, else `conversation`."""
    read_attention: bool = False
    """Also show the mask decoder where each attention head looks while the model reads the instruction.
    The model then learns from far fewer screenshots."""
    system_prompt: str | None = None
    """The system prompt. The default is the backbone's if that is a Seg2Click model, and otherwise groundflow's own.
    If every record has its own system prompt, the model records the most common one."""
    max_targets: PositiveInt | None = None
    """Use only the first this many instructions of each record. By default, all of them are used."""
    max_tokens: PositiveInt = 24_576
    """A record with more tokens than this stops the run before training."""
    min_label_score: float | None = Field(None, ge=0, le=1)
    """Leave out the targets that the prober scores lower than this."""
    validation_share: float = Field(0.0, ge=0, lt=1)
    """The share of screenshots that is held out, to measure Hit@1 during training."""
    validation_seed: int = Field(42, ge=0, lt=2**32)
    """The seed that chooses those screenshots."""
    augment: Augmentation | None = None
    """Also train on random, rescaled crops. Give `true`, or a section of settings."""

    epochs: PositiveInt = 1
    """How many passes to make over the data."""
    max_steps: PositiveInt | None = None
    """Train for exactly this many steps, whatever `epochs` says."""
    batch_size: PositiveInt = 32
    """The records in one optimizer step, on all GPUs together."""
    learning_rate: PositiveFloat = 1e-4
    """AdamW's peak learning rate. It has a cosine decay."""
    warmup_steps: NonNegativeInt = 0
    """The steps of linear warm-up."""
    weight_decay: float = Field(0.0, ge=0)
    """AdamW's weight decay."""
    max_grad_norm: PositiveFloat = 1.0
    """Gradients are clipped to this norm."""
    seed: int = Field(42, ge=0, lt=2**32)
    """The seed for initialisation, the order of records, and dropout."""
    location_loss: float = Field(0.0, ge=0)
    """Weight of an added loss that rewards ranking the target above the rest of the screen.
    With small targets, it keeps training from stalling at an empty mask."""
    lora_rank: PositiveInt = 16
    """LoRA's rank, r."""
    lora_alpha: PositiveInt = 32
    """LoRA's alpha."""
    lora_dropout: float = Field(0.05, ge=0, lt=1)
    """LoRA's dropout."""
    decoder_channels: PositiveInt = 1024
    """The mask decoder's width. It is ignored if the backbone already has a decoder."""
    validation_steps: PositiveInt = 1000
    """The steps between validations. The last step is validated too, and so is each snapshot."""
    snapshot_steps: PositiveInt | None = None
    """The steps between snapshots of the model. Each snapshot is kept, and scored on the benchmarks."""
    keep_best: bool = False
    """Use the snapshot with the best validation Hit@1 as the finished model, instead of the last step."""

    strategy: Annotated[Literal["ddp", "zero2", "zero3"], Unkeyed] = "ddp"
    """How several GPUs share the work. `zero2` and `zero3` need DeepSpeed."""
    pack_tokens: Annotated[PositiveInt | Literal["auto"], Unkeyed] = "auto"
    """The tokens in one forward pass. A longer record gets a pass of its own. `auto` fits the model and the device."""
    checkpoint_vision: Annotated[bool | Literal["auto"], Unkeyed] = "auto"
    """Gradient checkpointing in the vision tower. `auto` uses it in just enough blocks to fit in memory."""
    checkpoint_language: Annotated[bool | Literal["auto"], Unkeyed] = "auto"
    """Gradient checkpointing in the language model. `auto` works in the same way."""
    compile: Annotated[bool, Unkeyed] = True
    """On a GPU, fuse norms, rotary embeddings, activations and the loss with torch.compile."""
    workers: Annotated[NonNegativeInt | None, Unkeyed] = None
    """The data-loading processes for each GPU. The default is one for each spare core, up to 12, and none on a CPU."""
    save_minutes: Annotated[float, Unkeyed] = Field(15.0, ge=0)
    """The minutes between saves, from which interrupted training resumes."""
    report_to: Annotated[list[Literal["wandb", "mlflow"]], Unkeyed] = Field([])
    """Send the training curves to these trackers, as well as to TensorBoard."""

    @field_validator("system_prompt")
    @classmethod
    def _is_supplied(cls, prompt: str | None) -> str | None:
        if prompt == "???":
            raise ValueError(
                "replace ??? with `grounding_system_message` from Seg2Click's constants.py. That code gives this "
                "prompt to every model, so a model that it runs must be trained with it"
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
        if self.objective == "coordinates" and (self.read_attention or self.location_loss):
            raise ValueError("`read_attention` and `location_loss` need `objective: mask`")
        if self.read_attention and isinstance(self.freeze, int):
            raise ValueError("`read_attention` reads every block, so `freeze` must be `none`, `vision` or `all`")
        if self.read_attention and not self.independent_queries:
            raise ValueError("`read_attention` needs `queries: independent`")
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
        return self.queries == "independent" if self.queries else self.freeze == "all" or self.read_attention

    @property
    def stores_vision(self) -> bool:
        return self.prefeatures and self.freeze != "none"

    @property
    def stores_language(self) -> bool:
        return self.stores_vision and self.freeze != "vision"
