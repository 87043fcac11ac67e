"""A run's data, as it was read."""

import logging
from typing import NamedTuple, Self

from suc_torch.data.corpus import Corpus, split_off_core
from suc_torch.data.utterance import Utterance
from suc_torch.data.value_lists import ValueLists
from suc_torch.sharing import own_part

log = logging.getLogger(__name__)

# The scorers that are fitted in one piece hold features of every row, at up to 40 KB each.
MAX_CORE_ROWS = 100_000


class Given(NamedTuple):
    """The training set is `corpus.train`, its *core*, and any *surplus*.

    Attributes:
        unlabelled: The rows of the training set that have no label.
        surplus: This process's share of it.
        surplus_size: That of all the processes.
    """

    corpus: Corpus
    value_lists: ValueLists
    unlabelled: list[Utterance]
    surplus: list[Utterance] = []  # noqa: RUF012 - It is never changed.
    surplus_size: int = 0

    def with_surplus_set_aside(self, seed: int) -> Self:
        core, surplus = split_off_core(self.corpus.train, MAX_CORE_ROWS, seed)
        if surplus:
            message = "All the scorers learn from %d rows, and the network from %d more"
            log.info(message, len(core), len(surplus))
        corpus = self.corpus._replace(train=core)
        return self._replace(corpus=corpus, surplus=own_part(surplus), surplus_size=len(surplus))
