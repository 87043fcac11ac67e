"""A pretrained text encoder as the classifier."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from suc_torch.classifiers.base import NeuralClassifier
from suc_torch.classifiers.features import TextFeatures
from suc_torch.data.bags import Bags, TensorBags
from suc_torch.precision import mixed_precision
from suc_torch.pretrained import loading

MAX_TOKENS = 128
# The step size of the pretrained layers, as a share of that of the new ones.
PRETRAINED_STEP = 0.05
# Sentences are encoded in groups of like length, which on a CPU saves most of the padding.
TOKENS_AT_ONCE = 768


def check_encoder(name: str) -> None:
    """Fail now, if there is no such model."""
    with loading(f"classifier.pretrained={name}") as transformers:
        transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


class EncoderClassifier(NeuralClassifier):
    """Embeds a hypothesis as the mean of the encoder's last states.

    The saved model holds the whole encoder, so it loads without a download.

    Args:
        config: The encoder's configuration in transformers.
        tokenizer: The tokenizer, as JSON.
    """

    def __init__(
        self, classes: int, width: int, prompt_features: Any, config: dict[str, Any], tokenizer: str
    ) -> None:
        super().__init__(classes, width, prompt_features)
        self.config, self.tokenizer = config, Tokenizer.from_str(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        with loading("the saved encoder") as transformers:
            architecture = transformers.AutoConfig.for_model(**config)
            self.encoder = transformers.AutoModel.from_config(
                architecture, dtype=torch.float32, trust_remote_code=False
            )
        self.encoder.pooler = None
        # Most words never occur in training; moving the others would only set them apart.
        self.encoder.get_input_embeddings().requires_grad_(False)
        self.projection = nn.Linear(architecture.hidden_size, width)
        self.train()

    @classmethod
    def pretrained(cls, name: str, classes: int, width: int, prompt_features: TextFeatures) -> Self:
        with loading(f"classifier.pretrained={name}") as transformers:
            source = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        config = source.config.to_diff_dict()
        classifier = cls(
            classes, width, prompt_features, config, tokenizer.backend_tokenizer.to_str()
        )
        source.pooler = None
        classifier.encoder.load_state_dict(source.state_dict())
        return classifier

    def train(self, mode: bool = True) -> Self:
        """The encoder's own dropout stays off: it is slow on a CPU, and differs between devices."""
        super().train(mode)
        self.encoder.eval()
        return self

    def parameter_groups(self, step: float) -> list[dict[str, Any]]:
        pretrained = [each for each in self.encoder.parameters() if each.requires_grad]
        new = [self.prompt_vectors, *self.projection.parameters(), *self.output.parameters()]
        return [{"params": new, "lr": step}, {"params": pretrained, "lr": PRETRAINED_STEP * step}]

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"config": self.config, "tokenizer": self.tokenizer.to_str()}

    def count(self, sentences: Sequence[str]) -> Bags:
        return Bags.in_order([each.ids for each in self.tokenizer.encode_batch(list(sentences))])

    def embed(self, hypotheses: TensorBags, noise: Tensor | None) -> Tensor:
        lengths, order = hypotheses.starts.diff().sort(descending=True, stable=True)
        is_cpu, device = lengths.is_cpu, lengths.device
        means = hypotheses.counts.new_zeros(len(lengths), self.projection.in_features)
        start, sizes = 0, [size for size in lengths.tolist() if size]
        # Only in training, so that a prediction does not depend on its batch.
        with mixed_precision(device, wanted=noise is not None):
            while start < len(sizes):
                count = max(1, TOKENS_AT_ONCE // sizes[start]) if is_cpu else len(sizes)
                group = slice(start, min(len(sizes), start + count))
                places = torch.arange(sizes[start], device=device)
                mask = places < lengths[group, None]
                tokens = hypotheses.items[hypotheses.starts[order[group], None] + places * mask]
                means[order[group]] = self._mean_state(tokens, mask.to(means.dtype))
                start = group.stop
        if not sizes:  # DDP waits for a gradient for every parameter, even from an empty share.
            means = means + 0 * self._mean_state(order.new_zeros(1, 1), means.new_ones(1, 1))
        return self.projection(means)

    def _mean_state(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
