"""What every term of D does."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from torch import nn

from suc_torch.nbest.gathering import Column
from suc_torch.nbest.lists import NBestList, NBestLists
from suc_torch.scorers.examples import Examples


class Trainable(NamedTuple):
    """A parameter, the recipe's part that it belongs to, and its share of that part's step."""

    parameter: nn.Parameter
    part: str = "classifier"
    share: float = 1.0


class Scorer(nn.Module):
    """One term of D(C, W; X) = Σₖ wₖ · scoreₖ(C, W; X).

    `forward(batch, *columns)` gets a padded `Batch` and the columns that `encode` gave. It returns
    a tensor that broadcasts to (lists, hypotheses, classes).

    A scorer is saved as its constructor's arguments and its `state_dict`.

    Attributes:
        ranks_hypotheses: Whether it says how likely the words are, whatever the class. Such
            scorers make `Batch.posteriors`, which the others may use.
        weight_prior: The mean and the deviation of its weight, until held-out rows say more.
        is_slow_to_fit: Whether it is fitted only once, and not again for each fold.
        learns_from_dev: Whether it may be fitted to dev too. Dev still judges it fairly, by
            `Corrections`, only if it is linear: a network could relearn what it had memorised.
        runs_pretrained: Whether it runs a pretrained network on text.
    """

    ranks_hypotheses: ClassVar[bool] = False
    weight_prior: ClassVar[tuple[float, float]] = (1.0, 1.0)
    is_slow_to_fit: ClassVar[bool] = False
    learns_from_dev: ClassVar[bool] = False
    runs_pretrained: bool = False
    arguments: dict[str, Any]

    def __new__(cls, *values: Any, **named: Any) -> Self:
        scorer = super().__new__(cls)
        names = list(inspect.signature(cls.__init__).parameters)[1:]
        vars(scorer)["arguments"] = dict(zip(names, values, strict=False)) | named
        return scorer

    def __init__(self, classes: int = 0) -> None:
        super().__init__()

    @classmethod
    def fit(cls, examples: Examples, *values: Any, **settings: Any) -> Self:
        """Give the parameters their first values. By default, the constructor does that."""
        return cls(examples.classes, *values, **settings)

    def encode(self, lists: NBestLists) -> Sequence[Column]:
        """Work that no parameter affects, such as counting n-grams. It is done once for a list."""
        return ()

    def trainable(self) -> Iterator[Trainable]:
        """What joint training may change."""
        return (Trainable(each) for each in self.parameters() if each.requires_grad)

    def ngram_leads(self, nbest: NBestList, text: str, winner: int, rival: int) -> dict[str, float]:
        """How far each n-gram puts one class ahead of another, if it can tell.

        Args:
            text: The hypothesis with the highest D for the winner.
        """
        return {}

    def copy(self) -> Self:
        """With parameters of its own, on the CPU."""
        scorer = type(self)(**self.arguments)
        scorer.load_state_dict(self.state_dict())
        return scorer
