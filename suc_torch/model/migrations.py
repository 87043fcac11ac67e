"""Bringing the models of earlier releases to the present format."""

from typing import Any

import torch

from suc_torch.model.descriptions import Tensors
from suc_torch.model.discriminant import FACE_VALUE_WEIGHTS
from suc_torch.model.scores import ScoreReader

Fields = dict[str, Any]


def from_format_1(fields: Fields, tensors: Tensors) -> tuple[Fields, Tensors]:
    """Format 1 does not say which kind of scores a model was trained on."""
    if fields["kind"] == "rescorer":
        return fields | {"tuned_scores": None}, tensors
    weights = tensors["weights"]
    # Only a model of emissions knows their letters.
    if fields["normaliser"]["letters"]:
        score_reader = ScoreReader(("decoder",))
    else:
        # The weights of the LM's two terms start at 1. The paper's recipe, which alone has no
        # limit of hypotheses, leaves them there.
        any_acoustic = fields["hypotheses"] is None or bool((weights[0, :2] != 1).any())
        score_reader = ScoreReader(("score", "confidence", "order"), any_acoustic)
    fields = fields | {"score_reader": score_reader, "acoustic_adapts": False}
    if fields["classifier_kind"] == "encoder":
        fields["classifier"] = fields["classifier"] | {"pooling": "mean", "prefix": ""}
    tensors = tensors | {"weights": torch.cat([weights, torch.tensor([FACE_VALUE_WEIGHTS])])}
    if (expert := tensors.get("acoustic_expert")) is not None:
        # A class without recordings had no weights, but a bias that counted against it.
        tensors["acoustic_expert"] = expert * expert[:-1].any(dim=0)
    return fields, tensors
