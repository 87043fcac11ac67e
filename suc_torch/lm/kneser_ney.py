"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from suc_torch.data.sentences import Sentences
from suc_torch.errors import InputError
from suc_torch.lm.table import NEVER, NgramTable
from suc_torch.lm.trie import ABSENT, ROOT, START, Indices, NgramTrie

# For corpora too small or too repetitive to estimate from; the same as KenLM's.
FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)


def estimate(sentences: Sequence[str], order: int, weights: Sequence[float] | None) -> NgramTable:
    """A count below 1 is taken as the chance that the n-gram occurs (Zhang and Chiang, 2014)."""
    if order < 1:
        raise InputError(f"the order of a language model must be at least 1, not {order}")
    if not sentences:
        raise InputError("a language model needs at least one sentence")
    sentences = Sentences.of(sentences)
    trie = NgramTrie.from_sentences(sentences, order)
    counts = adjusted_counts(trie, sentences, weights)
    start = trie.word_ids[START] + 1

    probabilities, backoffs = np.ones(len(trie)), np.zeros(len(trie))
    probabilities[ROOT] = 1 / (len(trie.vocabulary) - 1)  # Uniform over all words but <s>.
    for level in trie.levels:
        contexts, count = trie.parents[level], counts[level]
        discount = np.interp(count, range(4), discounts(count.round().astype(np.int64)))
        total = np.bincount(contexts, count)[contexts]
        left_over = np.bincount(contexts, discount)[contexts] / total
        lower_order = probabilities[trie.suffixes[level]]
        probabilities[level] = (count - discount) / total + left_over * lower_order
        backoffs[contexts] = np.log(left_over)

    log_probs = np.log(probabilities).clip(max=0)
    log_probs[ROOT] = backoffs[ROOT] = 0
    log_probs[start] = NEVER
    return NgramTable(trie, log_probs, backoffs)


def adjusted_counts(
    trie: NgramTrie, sentences: Sequence[str], weights: Sequence[float] | None = None
) -> NDArray[np.float64]:
    """How many different words precede each n-gram; if none can, how often it occurs."""
    nodes, starts = trie.match(sentences)
    nodes[:, starts[:-1]] = ABSENT
    shares = np.repeat(np.ones(len(sentences)) if weights is None else weights, np.diff(starts))
    occurrences = np.zeros(len(trie))
    for level in nodes:
        occurrences += np.bincount(level[level != ABSENT], shares[level != ABSENT], len(trie))
    predecessors = np.bincount(trie.suffixes, occurrences.clip(max=1), len(trie))
    return np.where(predecessors > 0, predecessors, occurrences)


def discounts(counts: Indices) -> NDArray[np.float64]:
    """What to take from n-grams of one order that have a count of 0, 1, 2, and 3 or more."""
    n = np.bincount(counts.clip(max=5), minlength=6)
    if n[1:4].all():
        k = np.arange(1, 4)
        estimated = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
        if (estimated > 0).all():
            return np.append(0.0, estimated)
    return np.array(FALLBACK_DISCOUNTS)
