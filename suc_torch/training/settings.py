"""What a training run can be told. The defaults are in `configs/`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from suc_torch.classifiers.base import NOISE_WIDTH
from suc_torch.errors import InputError
from suc_torch.files import UserPath, read_lines
from suc_torch.lm.ngram import NgramLM
from suc_torch.model.discriminant import DecisionRule
from suc_torch.training.losses import Loss
from suc_torch.training.tuning import TunableDecoder

# The attributes of the discriminant that training can change.
PARTS = ("lm", "classifier", "weights", "feature_weights")

Seed = Annotated[int, Field(ge=0, lt=2**32)]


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
        L: D weighs the acoustic score by 1/L. With None, it weighs its terms as the decoder does.
        hypotheses: How many of each list are classified; None for all.
        folds: Into how many parts the training set is cut, by speaker. Each is decoded with an
            LM of the others, and helps to tune and calibrate the experts if dev is small.
        experts: Whether linear classifiers of the whole list and of the sound are fused in.
        balance: A list's loss is weighted by the size of its class to the minus this power.
        lm_step: The step sizes apply to the loss summed over a batch. 0 freezes that part.
        decay: Whether the step sizes rise briefly, and then fall to 0.
        alternate: Whether an inner iteration is a pass for each part in turn, or one for all.
        batch_size: Lists in a step, over all devices together.
    """

    loss: Loss
    decision_rule: DecisionRule
    L: PositiveFloat | None
    hypotheses: PositiveInt | None
    folds: PositiveInt
    experts: bool
    balance: Annotated[float, Field(ge=0, le=1)]
    optimizer: Callable[..., torch.optim.Optimizer]
    lm_step: NonNegativeFloat
    classifier_step: NonNegativeFloat
    weights_step: NonNegativeFloat
    feature_weights_step: NonNegativeFloat
    decay: bool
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
    arpa: UserPath | None
    text: UserPath | None

    def read(self) -> tuple[NgramLM | None, list[str]]:
        """The LM in `arpa`, and the sentences in `text`."""
        if self.arpa and self.text:
            raise InputError("lm.text is for an LM that is estimated here; it cannot join lm.arpa")
        lines = [line for line in read_lines(self.text) if line.strip()] if self.text else []
        return NgramLM.from_arpa(self.arpa, lowercase=True) if self.arpa else None, lines


class _ClassifierSettings(Section):
    # What the default recipe takes its own values from.
    suits: dict[str, float]


class MaxEntSettings(_ClassifierSettings):
    name: Literal["maxent"]
    order: PositiveInt
    variance: PositiveFloat


class NetworkSettings(_ClassifierSettings):
    name: Literal["network"]
    width: Annotated[int, Field(ge=1, le=NOISE_WIDTH)]


class EncoderSettings(_ClassifierSettings):
    name: Literal["encoder"]
    width: Annotated[int, Field(ge=1, le=NOISE_WIDTH)]
    pretrained: str


class TrainSettings(Section):
    seed: Seed
    target_precision: Annotated[float, Field(gt=0, lt=1)] | None
    cache_dir: UserPath
    speak: bool | None = False  # None speaks a training set that has nothing but text.
    acoustic_model: str
    language: str
    lm: LanguageModelSettings
    features: dict[str, Any]
    decoder: TunableDecoder
    classifier: MaxEntSettings | NetworkSettings | EncoderSettings = Field(discriminator="name")
    recipe: Recipe
    trainer: dict[str, Any]
