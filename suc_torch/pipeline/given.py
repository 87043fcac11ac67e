"""A run's data, as it was read."""

from typing import NamedTuple

from suc_torch.data.corpus import Corpus
from suc_torch.data.utterance import Utterance
from suc_torch.data.value_lists import ValueLists


class Given(NamedTuple):
    """`unlabelled` has the rows of the training set that have no label."""

    corpus: Corpus
    value_lists: ValueLists
    unlabelled: list[Utterance]
