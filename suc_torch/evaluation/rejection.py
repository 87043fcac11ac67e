"""Choosing the confidence below which predictions are rejected."""

import logging
import math

from suc_torch.model.model import Model

log = logging.getLogger(__name__)


def require_precision(model: Model, target: float) -> dict[str, float]:
    """Set the model's threshold, and tell the user what it costs."""
    threshold, coverage = model.require_precision(target)
    if coverage:
        message = (
            "For a precision of %g, the threshold is %.3f, which accepts %.1f%% of held-out rows"
        )
        log.info(message, target, threshold, 100 * coverage)
    else:
        log.warning(
            "No threshold gives a precision of %g on held-out rows, so all is rejected", target
        )
    # By the rule of three, fewer cannot show that precision even if all are right.
    if (rows := len(model.fusion.correct)) < (needed := math.ceil(3 / (1 - target))):
        log.warning(
            "warning: %d rows were held out, and that precision needs about %d", rows, needed
        )
    return {"target_precision": target, "threshold": threshold, "dev_coverage": 100 * coverage}
