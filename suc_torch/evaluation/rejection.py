"""Choosing the confidence below which predictions are rejected."""

import logging

from suc_torch.model.model import Model

log = logging.getLogger(__name__)


def require_precision(model: Model, target: float) -> dict[str, float]:
    """Set the model's threshold, and tell the user what it costs."""
    threshold, coverage = model.require_precision(target)
    message = "For a precision of %g, the threshold is %.3f, which accepts %.1f%% of held-out rows"
    log.info(message, target, threshold, 100 * coverage)
    return {"target_precision": target, "threshold": threshold, "dev_coverage": 100 * coverage}
