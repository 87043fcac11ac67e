"""The native decoder beside torchaudio's `ctc_decoder`, in CPU time.

Both decoders get the same trigram LM, weights and list size. torchaudio is tried at many settings.
"""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs
import torch

from benchmarks import generated
from benchmarks.speed.timing import total_in_turns
from benchmarks.tables import heading, row
from suc_torch import BeamSearch, Hypothesis, NgramLM
from suc_torch.asr.acoustic import STRONGER_MODEL, AcousticModel
from suc_torch.asr.cache import transcribe_all
from suc_torch.asr.torchaudio_decoder import build_ctc_decoder
from suc_torch.data.corpus import sample
from suc_torch.data.labelled import read_labelled
from suc_torch.data.synthesis import with_speech
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import NBest, Utterance
from suc_torch.evaluation.word_errors import word_error_rates

SENTENCES = 100
SHARED_SETTINGS = {"nbest": 20, "lm_weight": 1.5, "word_score": 3.0}
# Each is a beam size and a threshold. The first is the default.
NATIVE_BEAMS = [(200, 25), (200, 20), (50, 20), (20, 15)]
PEER_BEAM_SIZES = [50, 200, 500, 1000, 2000, 5000]
PEER_THRESHOLDS = [15, 20, 25, 30]
PEER_TOKEN_BEAMS = [6, 10]
WER_TOLERANCE = 0.2

Decode = Callable[[slice], list[NBest]]


class Result(NamedTuple):
    setting: tuple[int, ...]
    seconds: float
    wer: float
    oracle_wer: float
    decode: Decode

    def is_as_good_as(self, other: Result) -> bool:
        return self.wer <= other.wer and self.oracle_wer <= other.oracle_wer


class Bench:
    def __init__(
        self, train: Sequence[Utterance], rows: Sequence[Utterance], frames_per_second: float
    ) -> None:
        self.normalise, self.rows = Normaliser(), rows
        self.lm = NgramLM.estimate([self.normalise(each.text or "") for each in train])
        emissions = [each.emissions for each in rows if each.emissions]
        self.alphabet, self.log_probs = emissions[0].alphabet, [each.load() for each in emissions]
        self.speech_seconds = sum(map(len, self.log_probs)) / frames_per_second

    def native(self, *setting: int) -> Result:
        search = self._search(*setting)
        search(self.log_probs[0])  # Compiles.
        return self._measure(setting, lambda part: search.decode_all(self.log_probs[part]))

    def peer(self, *setting: int) -> Result:
        """torchaudio alone, without the separate scores that `decoder=torchaudio` adds."""
        like = self._search(*setting[:2])
        with tempfile.TemporaryDirectory() as folder:
            decoder = build_ctc_decoder(like, Path(folder), beam_size_token=setting[2])
        # Without the closing frame it would lose last words.
        inputs = [torch.from_numpy(like.prepare(each))[None] for each in self.log_probs]

        def decode(part: slice) -> list[NBest]:
            return [[Hypothesis(" ".join(h.words)) for h in decoder(x)[0]] for x in inputs[part]]

        return self._measure(setting, decode)

    def race(self, results: Sequence[Result]) -> dict[Decode, float]:
        """Their CPU seconds, measured again in turns."""
        works = list(dict.fromkeys(each.decode for each in results))
        seconds = total_in_turns(works, len(self.rows), time.process_time)
        return dict(zip(works, seconds, strict=True))

    def peers(self, goal: Result) -> list[Result]:
        """Widen each beam until it is slower than one that comes close to the goal's WER."""
        found: list[Result] = []
        for threshold, token_beam in itertools.product(PEER_THRESHOLDS, PEER_TOKEN_BEAMS):
            for beam_size in PEER_BEAM_SIZES:
                found.append(self.peer(beam_size, threshold, token_beam))
                close = [each.seconds for each in found if each.wer <= goal.wer + WER_TOLERANCE]
                if found[-1].seconds >= min(close, default=float("inf")):
                    break
        return found

    def _search(self, beam_size: int, threshold: int) -> BeamSearch:
        return BeamSearch(
            self.lm, self.alphabet, beam_size=beam_size, beam_threshold=threshold, **SHARED_SETTINGS
        )

    def _measure(self, setting: tuple[int, ...], decode: Decode) -> Result:
        start = time.process_time()
        lists = decode(slice(None))
        seconds = time.process_time() - start
        wer, oracle_wer = word_error_rates(self.rows, lists, self.normalise)
        result = Result(setting, seconds, wer or 0.0, oracle_wer or 0.0, decode)
        print(*result[:-1], file=sys.stderr)
        return result


def tables(data: Path, output: Path) -> None:
    generated.write_corpus(large := output / "large-vocabulary", 20, 5000, emissions=True)
    benches = {
        "CLINC150, by Parakeet (synthetic speech)": _heard_by_parakeet(data / "clinc150"),
        "ATIS test, by wav2vec2 (synthetic speech)": _from_emissions(data / "atis-emissions"),
        "Generated, with a large vocabulary": _from_emissions(large),
    }
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for name, bench in benches.items():
        _compare(name, bench)
    torch.set_num_threads(threads)


def _from_emissions(folder: Path) -> Bench:
    splits = read_labelled({split: folder / f"{split}.jsonl" for split in ("train", "test")})
    return Bench(splits["train"], splits["test"], frames_per_second=50)


def _heard_by_parakeet(folder: Path) -> Bench:
    splits = read_labelled({split: folder / f"{split}.csv" for split in ("train", "test")})
    cache = platformdirs.user_cache_path("suc-torch")
    spoken = with_speech(sample(splits["test"], SENTENCES), cache)
    heard = transcribe_all(spoken, AcousticModel(STRONGER_MODEL), cache)
    return Bench(splits["train"], heard, frames_per_second=12.5)


def _compare(name: str, bench: Bench) -> None:
    """A setting's rival is the peer's fastest that is as good, or else its most accurate."""
    ours = [bench.native(*beam) for beam in NATIVE_BEAMS]
    peers = bench.peers(ours[0])
    best = min(peers, key=lambda peer: (peer.wer, peer.seconds))
    rivals = [
        min([best, *(p for p in peers if p.is_as_good_as(each))], key=lambda peer: peer.seconds)
        for each in ours
    ]
    seconds = bench.race(ours + rivals)

    def cells(result: Result) -> list[str | float]:
        speed = f"{bench.speech_seconds / seconds[result.decode]:,.0f}"
        return [", ".join(map(str, result.setting)), speed, result.wer, result.oracle_wer]

    rates = ("× real time", "WER %", "Oracle %")
    heading(f"{name}: beam, threshold", *rates, "torchaudio's, and tokens", *rates, "Ratio")
    for result, rival in zip(ours, rivals, strict=True):
        row(*cells(result), *cells(rival), f"{seconds[rival.decode] / seconds[result.decode]:.1f}")
