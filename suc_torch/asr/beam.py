"""The paths of a beam search: merging those that reach the same state, and pruning."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suc_torch.asr.history import MERGE
from suc_torch.asr.lexicon import BETWEEN_WORDS
from suc_torch.compiled import hot

PATH = np.dtype(
    [
        ("score", np.float64),
        ("acoustic", np.float64),
        ("look_ahead", np.float64),  # The part of `score` that the word's end will replace.
        ("context", np.int32),
        ("node", np.int32),
        ("history", np.int32),
        ("after_blank", np.bool_),
    ],
    align=True,
)
FREE = -1
HISTOGRAM_BINS = 128


class Frontier(NamedTuple):
    """The paths that reach the next frame, a hash table of their states, and the history graph."""

    paths: NDArray[np.void]
    slots: NDArray[np.int32]
    links: NDArray[np.void]
    sizes: NDArray[np.int64]  # How many paths, and how many links, are in use.


@hot
def table_size(entries: int) -> int:
    size = 2
    while size <= entries:
        size *= 2
    return size


@hot
def clear(frontier: Frontier) -> None:
    frontier.sizes[0] = 0
    for slot in range(len(frontier.slots)):
        frontier.slots[slot] = FREE


@hot
def say(frontier: Frontier, history: int, symbol: int) -> int:
    """Add a link to the history graph, and return its number."""
    link = frontier.links[frontier.sizes[1]]
    link["previous"], link["symbol"] = history, symbol
    frontier.sizes[1] += 1
    return frontier.sizes[1] - 1


@hot
def reach(
    frontier: Frontier,
    source: np.void,
    emission: float,
    bonus: float,
    look_ahead: float,
    context: int,
    node: int,
    after_blank: bool,
    history: int,
) -> float:
    """Move the path `source` to a state of the next frame, and return its score there."""
    score = source["score"] + emission + bonus + (look_ahead - source["look_ahead"])
    acoustic = source["acoustic"] + emission
    mask = len(frontier.slots) - 1
    slot = (context * 0x9E3779B1 + (2 * node + after_blank) * 0x85EBCA6B) >> 12 & mask
    while frontier.slots[slot] != FREE:
        held = frontier.paths[frontier.slots[slot]]
        if (
            held["node"] == node
            and held["context"] == context
            and held["after_blank"] == after_blank
        ):
            _merge(frontier, held, score, acoustic, history)
            return score
        slot = (slot + 1) & mask

    frontier.slots[slot] = frontier.sizes[0]
    path = frontier.paths[frontier.sizes[0]]
    frontier.sizes[0] += 1
    path["score"], path["acoustic"], path["look_ahead"] = score, acoustic, look_ahead
    path["context"], path["node"], path["after_blank"] = context, node, after_blank
    path["history"] = history
    return score


@hot
def _merge(frontier: Frontier, held: np.void, score: float, acoustic: float, history: int) -> None:
    if score > held["score"]:
        held["score"], score = score, held["score"]
        held["acoustic"], acoustic = acoustic, held["acoustic"]
        held["history"], history = history, held["history"]
    if history != held["history"]:
        held["history"] = say(frontier, held["history"], MERGE)
        link = frontier.links[held["history"]]
        link["rival"], link["lag"] = history, held["score"] - score
        link["acoustic_lag"] = held["acoustic"] - acoustic


@hot
def prune(
    paths: NDArray[np.void],
    best: float,
    threshold: float,
    beam_size: int,
    histogram: NDArray[np.int64],
    beam: NDArray[np.void],
) -> tuple[int, float]:
    """Copy the paths that go on into `beam`, the best first so that it prunes the rest soonest.

    The best path that is between words always goes on, since only it can end the sentence.

    Returns:
        How many go on, and the lowest score allowed.
    """
    cutoff = best - threshold
    if len(paths) > beam_size:
        cutoff = _histogram_cutoff(paths, best, cutoff, beam_size, histogram)
    leader = resting = -1
    for index, path in enumerate(paths):
        if path["score"] == best:
            leader = index
        if path["node"] == BETWEEN_WORDS and (
            resting < 0 or path["score"] > paths[resting]["score"]
        ):
            resting = index
    beam[0] = paths[leader]
    alive = 1
    for index, path in enumerate(paths):
        if index != leader and index != resting and path["score"] >= cutoff and alive < beam_size:
            beam[alive] = path
            alive += 1
    if resting != leader:
        beam[alive] = paths[resting]
        alive += 1
    return alive, cutoff


@hot
def _histogram_cutoff(
    paths: NDArray[np.void],
    best: float,
    cutoff: float,
    beam_size: int,
    histogram: NDArray[np.int64],
) -> float:
    """Raise `cutoff` until about `beam_size` paths pass, without sorting them."""
    worst = best
    for path in paths:
        worst = min(worst, path["score"])
    width = (best - max(worst, cutoff) + 1e-6) / len(histogram)
    for index in range(len(histogram)):
        histogram[index] = 0
    for path in paths:
        if path["score"] >= cutoff:
            histogram[int((best - path["score"]) / width)] += 1
    passing = 0
    for index in range(len(histogram)):
        passing += histogram[index]
        if passing > beam_size:
            return best - index * width
    return cutoff
