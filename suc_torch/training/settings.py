"""What a training run can be told. The defaults are in `configs/`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from suc_torch.asr.recogniser import DecoderSettings
from suc_torch.model.discriminant import DecisionRule
from suc_torch.training.losses import Loss

# The attributes of the discriminant that training can change.
PARTS = ("lm", "classifier", "weights")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
    )


class Recipe(Section):
    """How the LM and the classifier are trained together.

    Attributes:
        lm_step: The step sizes apply to the loss summed over a batch. 0 freezes that part.
        alternate: Whether an inner iteration is one pass for the LM and then one for the
            classifier, or one pass for both.
        batch_size: Lists in a step, over all devices together.
    """

    loss: Loss
    decision_rule: DecisionRule
    L: PositiveFloat
    word_score: float
    optimizer: Callable[..., torch.optim.Optimizer]
    lm_step: NonNegativeFloat
    classifier_step: NonNegativeFloat
    weights_step: NonNegativeFloat
    alternate: bool
    outer_iterations: Annotated[int, Field(ge=0)]
    inner_iterations: PositiveInt
    batch_size: PositiveInt

    @property
    def step_sizes(self) -> dict[str, float]:
        """Of each of the PARTS that is not frozen."""
        return {part: size for part in PARTS if (size := getattr(self, f"{part}_step"))}


class LanguageModelSettings(Section):
    order: PositiveInt
    arpa: Path | None


class ClassifierSettings(Section):
    order: PositiveInt
    variance: PositiveFloat


class TrainSettings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    cache_dir: Path
    speak: bool
    acoustic_model: str
    language: str
    lm: LanguageModelSettings
    decoder: DecoderSettings
    classifier: ClassifierSettings
    recipe: Recipe
    trainer: dict[str, Any]
