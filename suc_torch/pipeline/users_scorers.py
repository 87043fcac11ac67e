"""The scorers that a user adds, checked before a long run depends on them."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from suc_torch.errors import InputError, first_line
from suc_torch.pipeline.held_out import Fit
from suc_torch.scorers.catalogue import BUILT_IN, scorer_class
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.fitting import Alone
from suc_torch.scorers.scorer import Scorer

ROWS_COMPARED = 64


def users_scorers(choices: Mapping[str, Mapping[str, Any]]) -> dict[str, Fit]:
    fits = {}
    for name, choice in choices.items():
        arguments = dict(choice)
        if _is_taken(name) or "_target_" not in choice:
            raise InputError(
                f"scorers.{name}: give it a name that is not in use, and a class, as in "
                "scorers.mine._target_=my_module.MyScorer"
            )
        kind = scorer_class(str(arguments.pop("_target_")))
        fits[name] = Fit(kind, partial(_fit_savable, name, kind, arguments))
    return fits


def _is_taken(name: str) -> bool:
    """PyTorch keeps scorers and their weights as attributes of these two."""
    holders = nn.ModuleDict(), nn.ParameterDict()
    return name in (*BUILT_IN, "classifier") or any(hasattr(each, name) for each in holders)


def _fit_savable(
    name: str, kind: type[Scorer], settings: Mapping[str, Any], examples: Examples
) -> Scorer:
    scorer = kind.fit(examples, **settings)
    some = examples.take(np.arange(0, len(examples), 1 + len(examples) // ROWS_COMPARED))
    scores = Alone(scorer, some).scores()
    try:
        reloaded = kind(**json.loads(json.dumps(scorer.arguments)))
        reloaded.load_state_dict(scorer.state_dict())
        if not np.allclose(Alone(reloaded, some).scores(), scores, atol=1e-4):
            raise ValueError("a copy gives other scores")
    except Exception as error:  # It runs the user's code.
        raise InputError(
            f"scorers.{name} would not survive saving ({first_line(error)}). Keep all that it "
            "learns in parameters, in buffers, or in its constructor's arguments as JSON values"
        ) from error
    return scorer
