"""The answer for one utterance."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from suc_torch.slots.filler import FilledSlot

Reason = Literal["no_speech", "out_of_scope", "low_confidence"]


class Alternative(NamedTuple):
    label: str
    confidence: float


@dataclass(frozen=True)
class Prediction:
    """The class of one utterance, and its slots.

    Attributes:
        confidence: The probability of `label`, from 0 to 1.
        rejected: Whether the utterance should not be routed.
        reason: Why not; None if it should.
        text: The hypothesis that best supports that class and those slots.
        alternatives: The next likeliest classes, best first.
    """

    label: str
    confidence: float
    rejected: bool
    reason: Reason | None
    text: str
    alternatives: tuple[Alternative, ...]
    slots: list[FilledSlot] = field(default_factory=list, hash=False)

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "alternatives": [each._asdict() for each in self.alternatives]}
