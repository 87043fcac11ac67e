"""The frame loop of the beam search, compiled by Numba.

A path's state is its place in the lexicon, its LM context, and whether it last emitted a blank.
Within a word it is charged the best LM score that it can still reach, and it backs off as soon as
its context lists no word with its prefix, which lets most unlikely paths merge early.

Among letters, the delimiter ends a word. Among pieces, a word may end at the first blank after a
piece, or at once when the next piece starts another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suc_torch.asr.beam import (
    HISTOGRAM_BINS,
    PATH,
    Frontier,
    clear,
    prune,
    reach,
    say,
    table_size,
)
from suc_torch.asr.history import LINK, NOTHING_SAID
from suc_torch.asr.lexicon import BETWEEN_WORDS
from suc_torch.compiled import compiled, hot
from suc_torch.lm.trie import ROOT, Indices, first_child_from

NO_TOKEN = -1


class Graph(NamedTuple):
    """The language model and the lexicon. See `NgramTrie` and `build_lexicon`."""

    words: Indices
    first_children: Indices
    suffixes: Indices
    log_probs: NDArray[np.float32]
    backoffs: NDArray[np.float32]
    lexicon: NDArray[np.void]
    unigram_look_ahead: NDArray[np.float32]
    first_top_order_node: int
    start_word: int
    end_word: int
    vocabulary_size: int
    blank: int
    delimiter: int
    lm_weight: float
    word_score: float
    letter_cost: float


@compiled
def search(
    emissions: NDArray[np.float32], graph: Graph, beam_size: int, beam_threshold: float
) -> tuple[NDArray[np.void], int, float]:
    """Search (frames, tokens) emissions, whose last frame must end the word.

    Returns:
        The history graph, its last link, and the acoustic score of the best path.
    """
    lexicon = graph.lexicon
    children = lexicon["stop_child"] - lexicon["first_child"]
    word_ends = lexicon["stop_complete"] - lexicon["first_word"]
    if graph.delimiter == graph.blank:
        word_ends *= 1 + children[BETWEEN_WORDS]
    most_successors = 2 + np.max(children + word_ends)
    ended = np.zeros(1, PATH)[0]
    beam, paths = np.zeros(1, PATH), np.zeros(1, PATH)
    beam[0]["context"] = _as_context(graph, graph.start_word + 1)
    beam[0]["node"], beam[0]["history"], beam[0]["after_blank"] = BETWEEN_WORDS, NOTHING_SAID, True
    slots, links, sizes = np.empty(1, np.int32), np.zeros(1, LINK), np.array([0, 1])
    histogram = np.empty(HISTOGRAM_BINS, np.int64)
    alive, threshold = 1, beam_threshold

    for frame in emissions:
        room = alive * most_successors
        if len(paths) < room:
            paths = np.empty(2 * room, PATH)
            slots = np.empty(table_size(2 * room), np.int32)
        if len(beam) < min(room, beam_size + 1):
            beam = _grown(beam, min(2 * room, beam_size + 1))
        if len(links) < sizes[1] + 3 * room:
            links = _grown(links, 2 * (sizes[1] + 3 * room))
        frontier = Frontier(paths, slots[: table_size(room)], links, sizes)
        best = _advance(beam[:alive], frame, graph, threshold, frontier, ended)
        alive, cutoff = prune(paths[: sizes[0]], best, threshold, beam_size, histogram, beam)
        # While the beam is full, making paths far below its last is wasted work.
        threshold = min(beam_threshold, best - cutoff + 1.0)

    frontier = Frontier(paths, slots, links, sizes)
    _finish(beam[:alive], graph, frontier)
    return links, paths[0]["history"], paths[0]["acoustic"]


@compiled
def _grown(records: NDArray[np.void], size: int) -> NDArray[np.void]:
    larger = np.empty(size, records.dtype)
    for index in range(len(records)):
        larger[index] = records[index]
    return larger


@hot
def _advance(
    beam: NDArray[np.void],
    frame: NDArray[np.float32],
    graph: Graph,
    threshold: float,
    to: Frontier,
    ended: np.void,
) -> float:
    """Extend each path by one frame, and return the best score. `ended` is scratch space."""
    clear(to)
    blank, delimiter = frame[graph.blank], frame[graph.delimiter]
    has_pieces = graph.delimiter == graph.blank
    best_letter = -np.inf
    for token in range(len(frame)):
        if token != graph.blank and token != graph.delimiter:
            best_letter = max(best_letter, frame[token])

    best = -np.inf
    for path in beam:
        score, context, at, said = path["score"], path["context"], path["node"], path["history"]
        node, look_ahead = graph.lexicon[at], path["look_ahead"]
        held = NO_TOKEN if path["after_blank"] else node["token"]
        if at == BETWEEN_WORDS:
            # Never pruned here, so that some path can always end the sentence.
            best = max(best, _rest(to, path, max(blank, delimiter)))
        else:
            if score + blank >= best - threshold:
                best = max(best, reach(to, path, blank, 0.0, look_ahead, context, at, True, said))
            if held != NO_TOKEN and score + frame[held] >= best - threshold:
                best = max(
                    best, reach(to, path, frame[held], 0.0, look_ahead, context, at, False, said)
                )
            if has_pieces and held != NO_TOKEN:
                for word in range(node["first_word"], node["stop_complete"]):
                    _end_word(to, path, word, graph, ended)
                    if ended["score"] + blank >= best - threshold:
                        best = max(best, _rest(to, ended, blank))
                    best = _go_on(to, ended, held, frame, best_letter, best, threshold, graph)
            elif not has_pieces and score + delimiter >= best - threshold:
                for word in range(node["first_word"], node["stop_complete"]):
                    _end_word(to, path, word, graph, ended)
                    best = max(best, _rest(to, ended, delimiter))
        best = _go_on(to, path, held, frame, best_letter, best, threshold, graph)
    return best


@hot
def _go_on(
    to: Frontier,
    path: np.void,
    held: int,
    frame: NDArray[np.float32],
    best_letter: float,
    best: float,
    threshold: float,
    graph: Graph,
) -> float:
    """Add each token that may come next, except the one that is `held`; return the new `best`."""
    node, score = graph.lexicon[path["node"]], path["score"]
    entry = graph.word_score if path["node"] == BETWEEN_WORDS else 0.0
    if score + entry + best_letter < best - threshold:
        return best
    for child in range(node["first_child"], node["stop_child"]):
        token = graph.lexicon[child]["token"]
        bonus = entry - graph.letter_cost * graph.lexicon[child]["unknown_letters"]
        if token != held and score + bonus + frame[token] >= best - threshold:
            floor = best - threshold
            best = max(best, _add_token(to, path, child, frame[token], bonus, floor, graph))
    return best


@hot
def _add_token(
    to: Frontier, path: np.void, at: int, emission: float, bonus: float, floor: float, graph: Graph
) -> float:
    before, node = graph.lexicon[path["node"]], graph.lexicon[at]
    context, look_ahead, said = path["context"], path["look_ahead"], path["history"]
    if (
        path["node"] == BETWEEN_WORDS
        or node["first_word"] != before["first_word"]
        or node["stop_word"] != before["stop_word"]
    ):
        context, backoff, reachable = _narrow(graph, context, at)
        bonus += graph.lm_weight * backoff
        look_ahead = graph.lm_weight * reachable
        if path["score"] + emission + bonus + look_ahead - path["look_ahead"] < floor:
            return -np.inf
    if node["is_unknown"]:
        said = say(to, said, graph.vocabulary_size + node["token"])
    return reach(to, path, emission, bonus, look_ahead, context, at, False, said)


@hot
def _end_word(to: Frontier, path: np.void, word: int, graph: Graph, ended: np.void) -> None:
    """Make `ended` the path as it is once `word` is said, before the frame."""
    log_prob, ended["context"] = _predict(graph, path["context"], word)
    ended["score"] = path["score"] + graph.lm_weight * log_prob - path["look_ahead"]
    ended["acoustic"], ended["history"] = path["acoustic"], say(to, path["history"], word)
    ended["node"], ended["look_ahead"] = BETWEEN_WORDS, 0.0


@hot
def _rest(to: Frontier, ended: np.void, emission: float) -> float:
    context, said = ended["context"], ended["history"]
    return reach(to, ended, emission, 0.0, 0.0, context, BETWEEN_WORDS, True, said)


@hot
def _finish(beam: NDArray[np.void], graph: Graph, to: Frontier) -> None:
    """Add `</s>` to each path that is between words, and merge them all into one."""
    clear(to)
    for path in beam:
        if path["node"] == BETWEEN_WORDS:
            bonus = graph.lm_weight * _predict(graph, path["context"], graph.end_word)[0]
            reach(to, path, 0.0, bonus, 0.0, ROOT, BETWEEN_WORDS, True, path["history"])


@hot
def _predict(graph: Graph, context: int, word: int) -> tuple[float, int]:
    """log P(word | context), and the next context."""
    backoff = 0.0
    while context != ROOT:
        child = first_child_from(graph.words, graph.first_children, context, word)
        if child < graph.first_children[context + 1] and graph.words[child] == word:
            return backoff + graph.log_probs[child], _as_context(graph, child)
        backoff += graph.backoffs[context]
        context = graph.suffixes[context]
    return backoff + graph.log_probs[word + 1], _as_context(graph, word + 1)


@hot
def _narrow(graph: Graph, context: int, at: int) -> tuple[int, float, float]:
    """Back off past the contexts that list no word below the lexicon node `at`.

    Returns:
        The context left, the back-off weights paid, and the best log-probability from there.
    """
    node = graph.lexicon[at]
    kept, paid, backoff, reachable = ROOT, 0.0, 0.0, -np.inf
    while context != ROOT:
        child = first_child_from(graph.words, graph.first_children, context, node["first_word"])
        while child < graph.first_children[context + 1] and graph.words[child] < node["stop_word"]:
            reachable = max(reachable, backoff + graph.log_probs[child])
            child += 1
        if kept == ROOT and reachable > -np.inf:
            kept = context
        if kept == ROOT:
            paid += graph.backoffs[context]
        else:
            backoff += graph.backoffs[context]
        context = graph.suffixes[context]
    return kept, paid, max(reachable, backoff + graph.unigram_look_ahead[at])


@hot
def _as_context(graph: Graph, ngram: int) -> int:
    return ngram if ngram < graph.first_top_order_node else graph.suffixes[ngram]
