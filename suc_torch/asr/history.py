"""What the paths of a beam search have said so far, as one graph.

When two paths reach the same state, only the better goes on, but the graph remembers the other and
how far behind it was. So the beam is not spent on near-copies, and the N-best list is still exact.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from suc_torch.compiled import compiled

# A link either adds `symbol` to `previous`, or is a MERGE of `previous` with a `rival` that trails
# it by `lag`, of which `acoustic_lag` is acoustic.
LINK = np.dtype(
    [
        ("previous", np.int32),
        ("symbol", np.int32),
        ("rival", np.int32),
        ("lag", np.float32),
        ("acoustic_lag", np.float32),
    ]
)
NOTHING_SAID = 0
MERGE = END_OF_HYPOTHESIS = -1


@compiled
def best_sequences(
    links: NDArray[np.void], last: int, count: int, max_lag: float
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Walk back from the link `last` for the best `count` distinct sequences.

    Returns:
        Their symbols, each sequence followed by END_OF_HYPOTHESIS; and how far the acoustic
        score of each trails that of the first.
    """
    # Endings of sequences are numbered, so that comparing two takes one step. 0 is the empty one.
    # Adding 0 widens an int32 to the type that Numba gave these containers.
    ending_numbers = {-1: 0}
    endings = [(0, 0)]
    visited = {-1}
    detours = [(0.0, 0.0, last + 0, 0)]
    symbols = [0 for _ in range(0)]
    acoustic_lags = [0.0 for _ in range(0)]

    while detours and len(acoustic_lags) < count:
        lag, acoustic_lag, at, ending = heapq.heappop(detours)
        while (at << 32 | ending) not in visited:
            visited.add(at << 32 | ending)
            if at == NOTHING_SAID:
                while ending:
                    symbol, ending = endings[ending]
                    symbols.append(symbol)
                symbols.append(END_OF_HYPOTHESIS)
                acoustic_lags.append(acoustic_lag)
                break
            link = links[at]
            if link["symbol"] != MERGE:
                symbol = link["symbol"] + 0
                longer = ending_numbers.setdefault(symbol << 32 | ending, len(endings))
                if longer == len(endings):
                    endings.append((symbol, ending))
                ending = longer
            elif lag + link["lag"] <= max_lag:
                rival = link["rival"] + 0
                detour = (lag + link["lag"], acoustic_lag + link["acoustic_lag"], rival, ending)
                heapq.heappush(detours, detour)
            at = link["previous"] + 0
    return np.array(symbols), np.array(acoustic_lags)
