"""Running transformers' CTC networks on batches, in which padding changes nothing."""

from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.rnn import pad_sequence

from suc_torch.asr.transcription import band_states
from suc_torch.data.audio import Samples

# In these, a mask hides padding from everything after the first convolutions.
WAV2VEC2_FAMILY = ("wav2vec2", "hubert", "wavlm")
PARAKEET = "parakeet_ctc"
# By kind of device, with padding. Past a few hundred frames, a CPU gains no more.
BATCH_SECONDS = {"cuda": 240, "cpu": 16}
# As a share of the longest in its batch, no recording is shorter than this.
MIN_FILL = {"cuda": 0.0, "cpu": 0.8}

_lengths: ContextVar[Sequence[int]] = ContextVar("lengths")


class Frames(NamedTuple):
    """Of one recording: its logits, (frames, tokens), and its `band_states`."""

    logits: Tensor
    states: Tensor


class _EachAlone(nn.Module):
    """Runs the first convolutions without padding, which their group norm would take for sound."""

    def __init__(self, convolutions: nn.Module) -> None:
        super().__init__()
        self.convolutions = convolutions

    def forward(self, padded: Tensor) -> Tensor:
        rows = zip(padded, _lengths.get(), strict=True)
        frames = [self.convolutions(row[None, :length])[0].T for row, length in rows]
        return pad_sequence(frames, batch_first=True).transpose(1, 2)


class _OnceForAll(nn.Module):
    """Projects Parakeet's position embeddings, which are the same in every row of a batch."""

    def __init__(self, projection: nn.Module) -> None:
        super().__init__()
        self.projection = projection

    def forward(self, positions: Tensor) -> Tensor:
        return self.projection(positions[:1]).expand(len(positions), -1, -1)


def prepare_for_batches(network: Any) -> None:
    for module in list(network.modules()):
        if parametrize.is_parametrized(module, "weight"):  # It would be worked out at every call.
            parametrize.remove_parametrizations(module, "weight")
    if network.config.model_type == PARAKEET:
        for layer in network.encoder.layers:
            layer.self_attn.relative_k_proj = _OnceForAll(layer.self_attn.relative_k_proj)
    elif _takes_batches(network):
        network.base_model.feature_extractor = _EachAlone(network.base_model.feature_extractor)


def batches(network: Any, seconds: Sequence[float]) -> Iterator[list[int]]:
    """The places of recordings of these lengths, in groups of like length, the longest first."""
    device = network.device.type
    room = BATCH_SECONDS.get(device, 0) * _takes_batches(network)
    batch: list[int] = []
    for place in sorted(range(len(seconds)), key=lambda place: -seconds[place]):
        longest = seconds[batch[0]] if batch else 0
        if batch and (
            (len(batch) + 1) * longest > room or seconds[place] < MIN_FILL[device] * longest
        ):
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def run_batch(network: Any, extractor: Any, recordings: Sequence[Samples]) -> list[Frames]:
    """`recordings` are one of `batches`."""
    rate, name = extractor.sampling_rate, network.main_input_name
    each_alone = [extractor(each, sampling_rate=rate, return_tensors="pt") for each in recordings]
    inputs = each_alone[0]
    if is_padded := len(recordings) > 1:
        rows = [each[name][0] for each in each_alone]
        masks = [
            each["attention_mask"][0] if "attention_mask" in each else torch.ones(len(row)).long()
            for each, row in zip(each_alone, rows, strict=True)
        ]
        inputs[name] = pad_sequence(rows, batch_first=True)
        inputs["attention_mask"] = pad_sequence(masks, batch_first=True)
    counts = _frame_counts(network, inputs.get("attention_mask"), is_padded)
    _lengths.set([len(each) for each in recordings])
    output = network(**inputs.to(network.device), output_hidden_states=True)
    states = band_states(output.hidden_states)
    return [
        Frames(output.logits[row, :count], states[row, :count]) for row, count in enumerate(counts)
    ]


def _frame_counts(network: Any, mask: Any, is_padded: bool) -> Sequence[int | None]:
    """None stands for all. Parakeet's extractor masks a frame even of a lone recording."""
    if network.config.model_type == PARAKEET:
        return network._get_subsampling_output_length(mask.sum(dim=1)).tolist()
    if is_padded:
        return network._get_feat_extract_output_lengths(mask.sum(dim=1)).tolist()
    return [None]


def _takes_batches(network: Any) -> bool:
    config = network.config
    has_more = any(getattr(config, name, False) for name in ("add_adapter", "conv_pos_batch_norm"))
    return config.model_type in (*WAV2VEC2_FAMILY, PARAKEET) and not has_more
