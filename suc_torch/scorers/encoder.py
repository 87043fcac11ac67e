"""A pretrained text encoder as the classifier."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from suc_torch.data.bags import Bags, TensorBags
from suc_torch.lm.encoders import Pooling, pool, read_pooling, read_prefix
from suc_torch.nbest.gathering import PerHypothesis
from suc_torch.nbest.lists import NBestLists
from suc_torch.precision import mixed_precision
from suc_torch.pretrained import Checkpoint, encoder_loader, quietly
from suc_torch.scorers.examples import Examples
from suc_torch.scorers.fitting import fit_by_adam
from suc_torch.scorers.neural import NeuralClassifier
from suc_torch.scorers.scorer import Trainable
from suc_torch.scorers.text_features import TextFeatures

MAX_TOKENS = 128
# The step size of the pretrained layers, as a share of that of the new ones.
PRETRAINED_STEP = 0.05
# Sentences are encoded in groups of like length, which on a CPU saves most of the padding.
TOKENS_AT_ONCE = 768


def encoder_checkpoint(name: str) -> Checkpoint:
    return Checkpoint("classifier.pretrained", name)


class EncoderClassifier(NeuralClassifier):
    """Embeds a hypothesis by pooling the encoder's last states.

    The saved model holds the whole encoder, so it loads without a download.

    Args:
        config: The encoder's configuration in transformers.
        tokenizer: The tokenizer, as JSON.
        prefix: What the encoder expects before each text.
    """

    weight_prior = (0.5, 0.3)
    is_slow_to_fit = runs_pretrained = True

    def __init__(
        self,
        classes: int,
        width: int,
        prompt_features: TextFeatures,
        config: dict[str, Any],
        tokenizer: str,
        pooling: Pooling,
        prefix: str,
    ) -> None:
        super().__init__(classes, width, prompt_features)
        self.tokenizer = Tokenizer.from_str(tokenizer)
        self.pooling, self.prefix = pooling, prefix
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        with quietly() as transformers:
            architecture = transformers.AutoConfig.for_model(**config)
            self.encoder = getattr(transformers, encoder_loader(architecture)).from_config(
                architecture, dtype=torch.float32, trust_remote_code=False
            )
        self.encoder.pooler = None
        self.encoder.requires_grad_(False)
        self.projection = nn.Linear(architecture.hidden_size, width)
        self.train()

    @classmethod
    def pretrained(cls, name: str, classes: int, width: int, prompt_features: TextFeatures) -> Self:
        checkpoint = encoder_checkpoint(name)
        source = checkpoint.network(encoder_loader(checkpoint.config))
        tokenizer = checkpoint.load("AutoTokenizer").backend_tokenizer.to_str()
        usage = read_pooling(checkpoint), read_prefix(checkpoint)
        classifier = cls(
            classes, width, prompt_features, source.config.to_diff_dict(), tokenizer, *usage
        )
        source.pooler = None
        classifier.encoder.load_state_dict(source.state_dict())
        return classifier

    @classmethod
    def fit(cls, examples: Examples, pretrained: str, width: int, **schedule: Any) -> Self:
        """Only here are the pretrained layers tuned. Joint training moves those above them."""
        classifier = cls.pretrained(pretrained, examples.classes, width, examples.prompt_features)
        classifier.encoder.requires_grad_(True)
        # Most words never occur in training; moving the others would only set them apart.
        classifier.encoder.get_input_embeddings().requires_grad_(False)
        fit_by_adam(classifier, examples, **schedule)
        classifier.encoder.requires_grad_(False)
        return classifier

    def train(self, mode: bool = True) -> Self:
        """The encoder's own dropout stays off: it is slow on a CPU, and differs between devices."""
        super().train(mode)
        self.encoder.eval()
        return self

    def trainable(self) -> Iterator[Trainable]:
        for name, each in self.named_parameters():
            if each.requires_grad:
                yield Trainable(each, share=PRETRAINED_STEP if name.startswith("encoder.") else 1)

    def count(self, lists: NBestLists) -> PerHypothesis:
        return lists.per_text(self.tokenise)

    def tokenise(self, sentences: Sequence[str]) -> Bags:
        encoded = self.tokenizer.encode_batch([self.prefix + each for each in sentences])
        return Bags.in_order([each.ids for each in encoded])

    def embed(self, hypotheses: TensorBags, noise: Tensor | None) -> Tensor:
        lengths, order = hypotheses.starts.diff().sort(descending=True, stable=True)
        is_cpu, device = lengths.is_cpu, lengths.device
        vectors = hypotheses.counts.new_zeros(len(lengths), self.projection.in_features)
        start, sizes = 0, [size for size in lengths.tolist() if size]
        # Only in training, so that a prediction does not depend on its batch.
        with mixed_precision(device, wanted=noise is not None):
            while start < len(sizes):
                count = max(1, TOKENS_AT_ONCE // sizes[start]) if is_cpu else len(sizes)
                group = slice(start, min(len(sizes), start + count))
                places = torch.arange(sizes[start], device=device)
                mask = places < lengths[group, None]
                tokens = hypotheses.items[hypotheses.starts[order[group], None] + places * mask]
                vectors[order[group]] = self._pooled(tokens, mask.to(vectors.dtype))
                start = group.stop
        if not sizes:  # DDP waits for a gradient for every parameter, even from an empty share.
            vectors = vectors + 0 * self._pooled(order.new_zeros(1, 1), vectors.new_ones(1, 1))
        return self.projection(vectors)

    def _pooled(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        return pool(states, mask, self.pooling).to(mask.dtype)
