"""The log-probability of a sentence under a pretrained causal LM.

The hypotheses of a list share long prefixes. So sentences are merged into a tree of tokens, which
the network reads as one sequence, with a mask that shows each token only its own ancestors.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from operator import eq
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from suc_torch.errors import InputError
from suc_torch.precision import halve_weights, mixed_precision
from suc_torch.pretrained import Checkpoint

# Attention costs the square of a tree's size, and each new tree repeats a prefix.
TREE_SIZE = 256
MAX_TOKENS = 1024
ATTENTION_WINDOWS = ("window_size", "sliding_window")
ROUNDING_ERROR = 0.01
_FIRST_PERSON = re.compile(r"\bi\b")

Tokens = tuple[int, ...]


@dataclass
class PrefixTree:
    """Nodes in depth-first order, and the nodes that lead up to each sentence's last token."""

    tokens: list[int] = field(default_factory=list)
    sentences: list[Tokens] = field(default_factory=list)
    paths: list[list[int]] = field(default_factory=list)

    def shared_tokens(self, sentence: Tokens) -> int:
        """Sentences come in sorted order, so that the last shares the most with the next."""
        before = self.sentences[-1][:-1] if self.sentences else ()
        return sum(takewhile(bool, map(eq, before, sentence[:-1], strict=False)))

    def add(self, sentence: Tokens) -> None:
        shared = self.shared_tokens(sentence)
        new = sentence[shared:-1]  # The last token is predicted, but predicts nothing.
        nodes = range(len(self.tokens), len(self.tokens) + len(new))
        self.paths.append([*(self.paths[-1][:shared] if shared else ()), *nodes])
        self.tokens += new
        self.sentences.append(sentence)

    def layout(self) -> tuple[Tensor, Tensor]:
        """Each node's depth, (nodes,), and which nodes it may attend to, (nodes, nodes)."""
        on_one_path = np.zeros((len(self.tokens),) * 2, bool)
        for path in self.paths:
            on_one_path[np.ix_(path, path)] = True
        visible = torch.from_numpy(on_one_path).tril()
        return visible.sum(dim=1) - 1, visible


def prefix_trees(sentences: Sequence[Tokens], size: int) -> Iterator[PrefixTree]:
    """Trees that hold each distinct sentence once. Only a lone one may pass `size` nodes."""
    tree = PrefixTree()
    for sentence in sorted(set(sentences)):
        grown = len(tree.tokens) + len(sentence) - 1 - tree.shared_tokens(sentence)
        if tree.sentences and grown > size:
            yield tree
            tree = PrefixTree()
        tree.add(sentence)
    if tree.sentences:
        yield tree


class CausalLM:
    names = ("causal LM",)

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    def __call__(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        tokenised = self.tokenise(sentences)
        # Local attention goes by a token's place in the sequence, not by its depth in the tree.
        windows = (getattr(self.network.config, name, None) for name in ATTENTION_WINDOWS)
        size = min([TREE_SIZE, *filter(None, windows)]) if self._reads_trees else 0
        scores = self._score(tokenised, size)
        return np.array(scores, np.float32)[:, None]

    def tokenise(self, sentences: Sequence[str]) -> list[Tokens]:
        """As prose, from the start of a text. Words past the network's context are not scored."""
        tokenizer, config = self._tokenizer, self.network.config
        start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        if start is None:
            raise InputError(f"{self.checkpoint.what} is no causal LM: it has no start token")
        longest = min(MAX_TOKENS, getattr(config, "max_position_embeddings", None) or MAX_TOKENS)
        encoded = tokenizer(
            list(map(_as_prose, sentences)), add_special_tokens=False, verbose=False
        )
        return [(start, *ids[:longest]) for ids in encoded.input_ids]

    @property
    def network(self) -> Any:
        return self.checkpoint.network("AutoModelForCausalLM", _prepare)

    @cached_property
    def _tokenizer(self) -> Any:
        return self.checkpoint.load("AutoTokenizer")

    @cached_property
    def _reads_trees(self) -> bool:
        """Recurrent networks, and those with ALiBi, ignore or refuse a tree's mask."""
        probes = self.tokenise(["one two three four", "one two three go", "one two two", "two"])
        try:
            together = self._score(probes, TREE_SIZE)
        except RuntimeError, TypeError, ValueError:
            return False
        return np.allclose(together, self._score(probes, 0), rtol=ROUNDING_ERROR)

    def _score(self, sentences: Sequence[Tokens], tree_size: int) -> list[float]:
        scores: dict[Tokens, float] = {}
        for tree in prefix_trees(sentences, tree_size):
            scores.update(zip(tree.sentences, self._score_tree(tree), strict=True))
        return [scores[sentence] for sentence in sentences]

    @torch.inference_mode()
    def _score_tree(self, tree: PrefixTree) -> list[float]:
        inputs = {"input_ids": torch.tensor([tree.tokens])}
        if len(tree.sentences) > 1:
            depths, visible = tree.layout()
            mask = torch.where(visible, 0.0, torch.finfo(torch.float32).min)
            inputs |= {"position_ids": depths[None], "attention_mask": mask[None, None]}
        inputs = {name: tensor.to(self.network.device) for name, tensor in inputs.items()}
        with mixed_precision(self.network.device):
            logits = self.network(**inputs, use_cache=False).logits[0]
        nodes = [node for path in tree.paths for node in path]
        next_tokens = [token for sentence in tree.sentences for token in sentence[1:]]
        owners = np.repeat(np.arange(len(tree.paths)), list(map(len, tree.paths)))
        log_probs = logits[nodes, next_tokens] - _log_normalisers(logits)[nodes]
        return np.bincount(owners, log_probs.numpy(force=True)).tolist()


def _log_normalisers(logits: Tensor) -> Tensor:
    """A few rows at a time stay in the processor's cache, and log_softmax is the faster kernel."""
    pieces = map(Tensor.float, logits.split(4 if logits.is_cpu else len(logits)))
    return torch.cat([each[:, 0] - each.log_softmax(dim=-1)[:, 0] for each in pieces])


def _prepare(network: Any) -> None:
    # GPT-2's logits lie near -100, where bfloat16 has steps of 0.5. A softmax ignores a shift.
    if not getattr(network.config, "final_logit_softcapping", None):
        head = network.get_output_embeddings()
        head.weight = nn.Parameter(head.weight - head.weight.mean(dim=0))
    halve_weights(network)


def _as_prose(sentence: str) -> str:
    """The network learnt from text with capitals and full stops."""
    return _FIRST_PERSON.sub("I", sentence[:1].upper() + sentence[1:]) + "."
