"""The acoustic model as a trainable part of D.

B is the number of lists in a batch, N of hypotheses and M of classes.
"""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.adapters import Adapters, add_trainable_adapters
from suc_torch.asr.ctc import LONGEST_UNCUT, with_silence
from suc_torch.asr.ctc_network import Frames, batches, run_batch
from suc_torch.asr.decoder import IMPOSSIBLE
from suc_torch.asr.transcription import pool_states
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.audio import Samples
from suc_torch.data.augmentation import Noise, augmented
from suc_torch.data.utterance import Utterance
from suc_torch.model.discriminant import Discriminant
from suc_torch.nbest.batch import Batch
from suc_torch.nbest.lists import NBestList
from suc_torch.precision import mixed_precision, uses_bfloat16
from suc_torch.training.recipe import Recipe

log = logging.getLogger(__name__)

# By kind of device: the speech whose activations a step keeps. The rest's are worked out again.
SECONDS_KEPT = {"cuda": 120, "cpu": 30}

Tokens = list[int]


class Recording(NamedTuple):
    """The speech of the list at `place` in a batch, and the tokens of what it may say."""

    place: int
    samples: Samples
    hypotheses: list[Tokens]
    transcript: Tokens | None


class Adaptation(nn.Module):
    """Scores a batch's recordings anew, through adapters that have a gradient.

    Only the adapters are its parameters, so neither checkpoints nor DDP carry the frozen network.
    """

    def __init__(self, acoustic_model: AcousticModel, recipe: Recipe, seed: int) -> None:
        super().__init__()
        assert acoustic_model.alphabet is not None
        self.acoustic_model, self.alphabet = acoustic_model, acoustic_model.alphabet
        self.noise = Noise.read(recipe.noise) if recipe.augment else None
        vars(self)["network"] = network = acoustic_model.network_to_adapt()
        torch.manual_seed(seed)
        self.by_name = add_trainable_adapters(network, recipe.rank)
        self.adapters = nn.ParameterList(self.by_name.values())
        self.has_warned = False

    def values(self) -> Adapters:
        return Adapters(self.by_name)

    def read(
        self,
        place: int,
        utterance: Utterance,
        nbest: NBestList,
        transcript: str | None,
        random: np.random.Generator,
    ) -> Recording | None:
        """None if there is nothing to learn from, and the list keeps the scores that it has."""
        if utterance.heard_with is None or utterance.has_speech is False:
            return None
        model, waveform = self.acoustic_model, utterance.waveform()
        if self.noise:
            waveform = augmented(waveform, self.noise, random)
        samples, rate = model.speech_in(waveform).samples, model.extractor.sampling_rate
        hypotheses = [model.tokens_of(text) for text in nbest.originals]
        known = [each for each in hypotheses if each is not None]
        if len(samples) > LONGEST_UNCUT * rate:
            self._warn_of_length(utterance)
            return None
        if len(known) < len(hypotheses):
            return None
        said = model.tokens_of(transcript) if transcript else None
        return Recording(place, with_silence(samples, rate), known, said)

    def forward(
        self,
        discriminant: Discriminant,
        batch: Batch,
        labels: Tensor,
        recordings: Sequence[Recording],
    ) -> tuple[Tensor, Tensor]:
        """Returns: (B, N, M) D; and (B,) the CTC loss for each token of what was said."""
        inputs, sound = dict(batch.inputs), discriminant.sound
        acoustic = _column(batch, "recogniser")
        by_sound = _column(batch, "sound") if sound else None
        token_losses = []
        for recording, frames in zip(recordings, self._listen(recordings), strict=True):
            texts = [*recording.hypotheses, recording.transcript or []]
            with torch.autocast(frames.logits.device.type, enabled=False):
                scores = ctc_scores(frames.logits.float(), texts, self.alphabet)
                if sound and by_sound is not None:
                    by_sound[recording.place] = sound.scores_of(pool_states(frames.states))
            acoustic[recording.place, : len(texts) - 1] = scores[:-1] - scores[:-1].max().detach()
            shares = scores.new_tensor([1 / len(each) if each else 0 for each in texts])
            token_losses.append(-scores * shares * (scores > IMPOSSIBLE))
        inputs["recogniser"] = [acoustic]
        if by_sound is not None:
            inputs["sound"] = [by_sound]
        discriminants = discriminant(batch._replace(inputs=inputs))

        ctc_losses = acoustic.new_zeros(len(labels))
        for recording, losses in zip(recordings, token_losses, strict=True):
            # Without a transcript, take the hypothesis that best supports the true class.
            of_truth = discriminants[recording.place, :, labels[recording.place]]
            ctc_losses[recording.place] = losses[-1 if recording.transcript else of_truth.argmax()]
        return discriminants, ctc_losses

    def _warn_of_length(self, utterance: Utterance) -> None:
        if not self.has_warned:
            message = "warning: %s: adapters learn from no recording with over %d s of speech"
            log.warning(message, utterance.origin, LONGEST_UNCUT)
        self.has_warned = True

    def _listen(self, recordings: Sequence[Recording]) -> list[Frames]:
        network, extractor = vars(self)["network"], self.acoustic_model.extractor

        def run(places: list[int]) -> list[Frames]:
            # Without bfloat16, the trainer's own precision holds.
            with (
                mixed_precision(network.device) if uses_bfloat16(network.device) else nullcontext()
            ):
                return run_batch(network, extractor, [recordings[each].samples for each in places])

        seconds = [len(each.samples) / extractor.sampling_rate for each in recordings]
        room, heard = SECONDS_KEPT.get(network.device.type, 0.0), dict[int, Frames]()
        for places in batches(network, seconds):
            room -= len(places) * seconds[places[0]]
            frames = run(places) if room >= 0 else checkpoint(run, places, use_reentrant=False)
            heard.update(zip(places, frames, strict=True))
        return [heard[place] for place in range(len(recordings))]


def ctc_scores(logits: Tensor, texts: Sequence[Tokens], alphabet: Alphabet) -> Tensor:
    """log P(X|W) of each text, over all its alignments; IMPOSSIBLE if it has none.

    Args:
        logits: (frames, tokens)
    """
    # As in the decoder, a closing frame may end the last word.
    closing = torch.full_like(logits[:1], IMPOSSIBLE)
    closing[:, [alphabet.blank, alphabet.delimiter]] = 0
    log_probs = torch.cat([logits.log_softmax(dim=-1), closing])
    losses = nn.functional.ctc_loss(
        log_probs[:, None].expand(-1, len(texts), -1),
        torch.tensor(list(chain.from_iterable(texts)), dtype=torch.int64, device=logits.device),
        torch.full((len(texts),), len(log_probs)),
        torch.tensor(list(map(len, texts))),
        alphabet.blank,
        reduction="none",
        zero_infinity=True,
    )
    # A repeated token needs a blank between.
    needed = [len(each) + sum(a == b for a, b in pairwise(each)) for each in texts]
    is_too_long = torch.tensor(needed, device=logits.device) > len(log_probs)
    return (-losses).masked_fill(is_too_long, IMPOSSIBLE).clamp(min=IMPOSSIBLE)


def _column(batch: Batch, scorer: str) -> Tensor:
    """A copy of a scorer's one input."""
    (column,) = batch.inputs[scorer]
    assert isinstance(column, Tensor)
    return column.clone()
