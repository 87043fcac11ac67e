"""How the scorers are trained together. The recipes themselves are in `configs/recipe/`."""

from collections.abc import Callable
from typing import Annotated, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from suc_torch.files import UserPath
from suc_torch.model.decision import DecisionRule

# Every trainable parameter belongs to one of these, and each has a step size.
PARTS = ("lm", "classifier", "weights", "feature_weights", "acoustic")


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
        folds: Into how many parts the training set is cut, by speaker. Each is decoded and
            scored by models of the others.
        experts: Whether D also has the SVM, the embedding and the sound, and the start learns
            from dev too.
        balance: A list's loss is weighted by the size of its class to the minus this power.
        lm_step: The step sizes apply to the loss summed over a batch. 0 freezes that part,
            and "auto" is chosen on dev.
        decay: Whether the step sizes rise briefly, and then fall to 0.
        alternate: Whether an inner iteration is a pass for each part in turn, or one for all.
        batch_size: Lists in a step, over all devices together.
        acoustic_step: That of the acoustic model's adapters, which have this `rank`.
        ctc_weight: Of the CTC loss, which is added when they are trained.
        augment: Whether they hear each recording changed at random.
        noise: A folder of recordings to add to it. With None, noise is made up.
    """

    loss: torch.nn.Module
    decision_rule: DecisionRule
    L: PositiveFloat | None
    hypotheses: PositiveInt | None
    folds: PositiveInt
    experts: bool
    balance: Annotated[float, Field(ge=0, le=1)]
    optimizer: Callable[..., torch.optim.Optimizer]
    lm_step: NonNegativeFloat | Literal["auto"]
    classifier_step: NonNegativeFloat | Literal["auto"]
    weights_step: NonNegativeFloat
    feature_weights_step: NonNegativeFloat
    decay: bool
    alternate: bool
    outer_iterations: Annotated[int, Field(ge=0)]
    inner_iterations: PositiveInt
    batch_size: PositiveInt
    acoustic_step: NonNegativeFloat = 0.0
    rank: PositiveInt = 8
    ctc_weight: NonNegativeFloat = 0.0
    augment: bool = False
    noise: UserPath | None = None

    @property
    def step_sizes(self) -> dict[str, float]:
        """Of each of the PARTS that is not frozen. None may be "auto" any more."""
        return {part: float(size) for part in PARTS if (size := getattr(self, f"{part}_step"))}
