"""The native decoder, and the paper's recipe, beside torchaudio's `ctc_decoder`, in CPU time.

Both decoders get the same trigram LM, weights and list size. torchaudio is tried at many settings.
"""

import itertools
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks import generated
from benchmarks.runs import run_command
from benchmarks.speed.timing import total_in_turns
from benchmarks.tables import heading, row
from suc_torch import BeamSearch, Hypothesis, NgramLM
from suc_torch.asr.torchaudio_decoder import build_ctc_decoder
from suc_torch.data.labelled import read_labelled
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import NBest, Utterance
from suc_torch.evaluation.word_errors import word_error_rates

FRAMES_PER_SECOND = 50
SHARED_SETTINGS = {"nbest": 20, "lm_weight": 1.5, "word_score": 3.0}
# Each is a beam size and a threshold. The first is the default.
NATIVE_BEAMS = [(200, 25), (200, 20), (50, 20), (20, 15)]
PEER_BEAM_SIZES = [50, 200, 500, 1000, 2000, 5000]
PEER_THRESHOLDS = [15, 20, 25, 30]
PEER_TOKEN_BEAMS = [6, 10]
WER_TOLERANCE = 0.2
SPLITS = ("train", "dev", "test")

Decode = Callable[[slice], list[NBest]]


class Result(NamedTuple):
    setting: tuple[int, ...]
    seconds: float
    wer: float
    oracle_wer: float
    decode: Decode

    def is_as_good_as(self, other: "Result") -> bool:
        return self.wer <= other.wer and self.oracle_wer <= other.oracle_wer


class Bench:
    def __init__(self, train: Sequence[Utterance], rows: Sequence[Utterance]) -> None:
        self.normalise, self.rows = Normaliser(), rows
        self.lm = NgramLM.estimate([self.normalise(each.text or "") for each in train])
        emissions = [each.emissions for each in rows if each.emissions]
        self.alphabet, self.log_probs = emissions[0].alphabet, [each.load() for each in emissions]
        self.speech_seconds = sum(map(len, self.log_probs)) / FRAMES_PER_SECOND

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
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    atis, large = data / "atis-emissions", output / "large-vocabulary"
    generated.write_corpus(large, 20, 5000, emissions=True)
    rival, match = _compare("ATIS test (synthetic speech)", atis)
    _compare("Generated, with a large vocabulary", large)
    heading(
        "`recipe=paper` on ATIS (synthetic speech)",
        "Beam, threshold",
        "Its CPU s",
        "One torchaudio pass, CPU s",
        "Share",
    )
    for limit in (None, 500):
        _time_the_paper(atis, limit, rival, match, output / "paper")
    torch.set_num_threads(threads)


def _compare(name: str, folder: Path) -> tuple[Result, Result]:
    """A setting's rival is the peer's fastest that is as good, or else its most accurate.

    Returns:
        The default's rival, and our fastest setting that is as good as that.
    """
    splits = read_labelled({split: folder / f"{split}.jsonl" for split in ("train", "test")})
    bench = Bench(splits["train"], splits["test"])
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
    matches = [result for result in ours if result.is_as_good_as(rivals[0])]
    return rivals[0], min(matches, key=lambda result: result.seconds, default=ours[0])


def _time_the_paper(
    folder: Path, limit: int | None, rival: Result, match: Result, output: Path
) -> None:
    paths = {split: folder / f"{split}.jsonl" for split in SPLITS}
    splits = read_labelled(paths, limit=limit)
    rows = [each for split in splits.values() for each in split]
    peer = Bench(splits["train"], rows).peer(*rival.setting)
    options = [f"data.{split}={path}" for split, path in paths.items()]
    options += [
        "recipe=paper",
        f"data.limit={limit or 'null'}",
        f"output_dir={output}",
        "overwrite=true",
    ]
    for size, threshold in dict.fromkeys([NATIVE_BEAMS[0], match.setting]):
        beam = [f"decoder.beam_size={size}", f"decoder.beam_threshold={threshold}"]
        before = _children_seconds()
        run_command("train", *options, *beam, env=os.environ | {"OMP_NUM_THREADS": "1"})
        seconds = _children_seconds() - before
        row(
            f"{len(rows):,} utterances",
            f"{size}, {threshold}",
            seconds,
            peer.seconds,
            seconds / peer.seconds,
        )


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
