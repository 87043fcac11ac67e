"""torchaudio's `ctc_decoder`, behind the same interface as the native one."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from suc_torch.asr.decoder import IMPOSSIBLE, Candidates, Decoder
from suc_torch.asr.lexicon import spellable_words
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.emissions import LogProbs
from suc_torch.errors import InputError, require_extra
from suc_torch.lm.ngram import NgramLM
from suc_torch.lm.table import LN_10

KENLM_MAX_ORDER = 6


def check_torchaudio_decoder(lm_order: int, spelling_cost: float | None) -> None:
    require_extra("flashlight", "flashlight", "decoder=torchaudio")
    if lm_order > KENLM_MAX_ORDER:
        raise InputError(f"decoder=torchaudio takes LMs up to order {KENLM_MAX_ORDER}")
    if spelling_cost is not None:
        raise InputError("decoder=torchaudio cannot spell unknown words, so has no spelling_cost")


class TorchaudioDecoder(Decoder):
    """Flashlight's lexicon decoder with KenLM, on one core.

    It reads the LM from an ARPA file, so it is built again whenever the LM has changed. Of the
    ways to cut a word into pieces, it knows only the shortest.
    """

    def __init__(self, lm: NgramLM, tokens: Sequence[str] | Alphabet, **settings: Any) -> None:
        super().__init__(lm, tokens, **settings)
        check_torchaudio_decoder(lm.order, self.settings.spelling_cost)
        self._built: tuple[np.ndarray, Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_built": None}  # Flashlight's objects cannot be pickled.

    def _search(self, emissions: Iterator[LogProbs]) -> Iterable[Candidates]:
        parameters = np.stack(self.lm.arrays())
        if self._built is None or not np.array_equal(self._built[0], parameters):
            with tempfile.TemporaryDirectory() as folder:
                self._built = parameters, build_ctc_decoder(self, Path(folder))
        for log_probs in emissions:
            results = self._built[1](torch.from_numpy(log_probs)[None])[0]
            texts = [" ".join(result.words) for result in results]
            # If no path ends a word, Flashlight drops the unfinished one, and every path has
            # paid for skipping the closing frame.
            letters = (results[0].tokens != self.alphabet.delimiter).sum()
            is_cut_short = letters > len(texts[0].replace(" ", ""))
            refund = -IMPOSSIBLE if is_cut_short and not self.alphabet.has_pieces else 0.0
            yield [
                (text, result.score + refund - self.settings.text_score(text, lm_score))
                for text, result, lm_score in zip(
                    texts, results, self.lm.score(texts).tolist(), strict=True
                )
            ]


def build_ctc_decoder(like: Decoder, folder: Path, **options: Any) -> Any:
    """A `CTCDecoder` with the LM, tokens and settings of `like`; its files go in `folder`."""
    from torchaudio.models.decoder import ctc_decoder

    lm, alphabet, settings = like.lm, like.alphabet, like.settings
    lm.to_arpa(folder / "lm.arpa")
    # Tokens go by their numbers, since a real one may be a space.
    words = [lm.vocabulary[word] for word in spellable_words(lm.vocabulary, alphabet)]
    ending = [] if alphabet.has_pieces else [alphabet.delimiter]
    lexicon = [
        " ".join(map(str, [word, *tokens, *ending]))
        for word in words
        if (tokens := alphabet.spell(word))
    ]
    (folder / "lexicon.txt").write_text("\n".join(lexicon) + "\n", encoding="utf-8")
    with _c_stderr_silenced():
        return ctc_decoder(
            lexicon=str(folder / "lexicon.txt"),
            tokens=[str(column) for column in range(len(alphabet.tokens))],
            lm=str(folder / "lm.arpa"),
            nbest=settings.nbest,
            beam_size=settings.beam_size,
            beam_threshold=settings.beam_threshold,
            lm_weight=settings.lm_weight * LN_10,  # KenLM's scores are base-10 logs.
            word_score=settings.word_score,
            blank_token=str(alphabet.blank),
            sil_token=str(alphabet.delimiter),
            **options,
        )


@contextmanager
def _c_stderr_silenced() -> Iterator[None]:
    """KenLM draws a progress bar and gives advice each time that it reads a file."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
