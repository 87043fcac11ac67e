"""The contents of a back-off language model, as plain arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suc_torch.lm.trie import NgramTrie

LN_10 = float(np.log(10))
NEVER = -99 * LN_10  # ARPA's stand-in for the log of zero.


class NgramTable(NamedTuple):
    """A log-probability and a back-off weight for each node of the trie, as natural logs."""

    trie: NgramTrie
    log_probs: NDArray[np.float64]
    backoffs: NDArray[np.float64]
