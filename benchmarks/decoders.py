"""Time the native decoder beside torchaudio's `ctc_decoder`, on one core each.

    python -m benchmarks.decoders DATA

DATA holds the manifests `train.jsonl` and `test.jsonl`, with emissions and transcripts. Both
decoders get the same trigram LM, weights and list size. torchaudio is tried at many settings, and
the native decoder is compared with the fastest of them that comes close to its WER.
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from suc_torch import BeamSearch, Hypothesis, NgramLM
from suc_torch.asr.torchaudio_decoder import build_ctc_decoder
from suc_torch.data.labelled import read_labelled
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import NBest
from suc_torch.evaluation.word_errors import word_error_rates

FRAMES_PER_SECOND = 50
WER_TOLERANCE = 0.2
SHARED_SETTINGS = {"nbest": 20, "lm_weight": 1.5, "word_score": 3.0}
NATIVE_BEAMS = [(20, 15), (50, 20), (200, 25)]
PEER_BEAM_SIZES = [200, 500, 1000, 2000, 5000]
PEER_THRESHOLDS = [15, 20, 25, 30]
PEER_TOKEN_BEAMS = [6, 10]


class Result(NamedTuple):
    name: str
    speed: float
    wer: float
    oracle_wer: float


class Bench:
    def __init__(self, folder: Path, limit: int | None) -> None:
        self.normalise = Normaliser()
        train = read_labelled({"train": folder / "train.jsonl"})["train"]
        self.lm = NgramLM.estimate([self.normalise(row.text or "") for row in train])
        self.rows = read_labelled({"test": folder / "test.jsonl"}, limit=limit)["test"]
        emissions = [row.emissions for row in self.rows if row.emissions]
        self.alphabet = emissions[0].alphabet
        self.log_probs = [each.load() for each in emissions]

    def native(self, beam_size: int, threshold: float) -> Result:
        search = self._search(beam_size, threshold)
        search(self.log_probs[0])  # Compiles.
        name = f"native, beam {beam_size}, threshold {threshold}"
        return self._measure(name, lambda: search.decode_all(self.log_probs))

    def peer(self, beam_size: int, threshold: float, token_beam: int | None) -> Result:
        """torchaudio alone, without the separate scores that `decoder=torchaudio` adds."""
        like = self._search(beam_size, threshold)
        with tempfile.TemporaryDirectory() as folder:
            decoder = build_ctc_decoder(like, Path(folder), beam_size_token=token_beam)
        # Without the closing frame it would lose last words.
        inputs = [torch.from_numpy(like.prepare(each))[None] for each in self.log_probs]
        return self._measure(
            f"torchaudio, beam {beam_size}, threshold {threshold}, tokens {token_beam or 'all'}",
            lambda: [[Hypothesis(" ".join(h.words)) for h in decoder(x)[0]] for x in inputs],
        )

    def _search(self, beam_size: int, threshold: float) -> BeamSearch:
        return BeamSearch(
            self.lm, self.alphabet, beam_size=beam_size, beam_threshold=threshold, **SHARED_SETTINGS
        )

    def _measure(self, name: str, decode: Callable[[], list[NBest]]) -> Result:
        start = time.process_time()
        lists = decode()
        seconds = time.process_time() - start
        speech_seconds = sum(map(len, self.log_probs)) / FRAMES_PER_SECOND
        wer, oracle_wer = word_error_rates(self.rows, lists, self.normalise)
        assert wer is not None, "the test rows need transcripts"
        assert oracle_wer is not None
        result = Result(name, speech_seconds / seconds, wer, oracle_wer)
        print(f"| {name} | {result.speed:,.0f} | {wer:.2f} | {oracle_wer:.2f} |", flush=True)
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--limit", type=int, help="the most test rows to decode")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    bench = Bench(arguments.data, arguments.limit)

    print("| Decoder | × real time | WER % | Oracle WER % |\n|---|--:|--:|--:|")
    ours = [bench.native(*beam) for beam in NATIVE_BEAMS]
    lowest_wer = min(result.wer for result in ours)
    peers: list[Result] = []
    for threshold, token_beam in itertools.product(PEER_THRESHOLDS, PEER_TOKEN_BEAMS):
        for beam_size in PEER_BEAM_SIZES:
            peers.append(bench.peer(beam_size, threshold, token_beam))
            # A wider beam is only slower than a setting that is already good enough.
            good = [peer.speed for peer in peers if peer.wer <= lowest_wer + WER_TOLERANCE]
            if peers[-1].speed <= max(good, default=0):
                break

    print()
    for result in ours:
        # Where torchaudio never comes close, its own best WER sets the bar, to its advantage.
        bar = max(result.wer, min(peer.wer for peer in peers) - WER_TOLERANCE) + WER_TOLERANCE
        rival = max((peer for peer in peers if peer.wer <= bar + 1e-9), key=lambda peer: peer.speed)
        print(
            f"{result.name} (WER {result.wer:.2f}): {result.speed / rival.speed:.1f}× as fast as "
            f"{rival.name} (WER {rival.wer:.2f})"
        )


if __name__ == "__main__":
    main()
