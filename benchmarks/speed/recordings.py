"""From a recording to a label, beside transformers in float32 and torchaudio's decoder.

The peer stops at the N-best list, and pays for neither a start nor HTTP.
"""

import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import soundfile
import torch
import transformers
from torchaudio.functional import resample

import suc_torch
from benchmarks.runs import CACHE, run_command, run_once
from benchmarks.speed.lists import BRIEFLY
from benchmarks.speed.timing import concurrent_seconds, in_turns, serving, timed, total_in_turns
from benchmarks.tables import heading, row
from suc_torch.asr.acoustic import DEFAULT_MODEL, STRONGER_MODEL
from suc_torch.asr.torchaudio_decoder import build_ctc_decoder
from suc_torch.data.labelled import read_labelled
from suc_torch.data.manifest import manifest_row
from suc_torch.data.synthesis import with_speech
from suc_torch.data.utterance import Hypothesis, NBest, Utterance
from suc_torch.evaluation.word_errors import word_error_rates
from suc_torch.files import write_json_lines

RECORDINGS = 100
TIMED_SINGLY = 8
PEER_BEAM = {"beam_size": 1000, "beam_threshold": 25}
PEER_TOKEN_BEAM = 10


class Peer:
    def __init__(self, model: suc_torch.Model) -> None:
        name = model.recogniser.acoustic_model.name
        self.extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
        self.network = transformers.AutoModelForCTC.from_pretrained(name, dtype=torch.float32)
        recogniser, alphabet = model.recogniser, model.recogniser.acoustic_model.alphabet
        assert alphabet is not None
        self.like = recogniser.settings.model_copy(update=PEER_BEAM).build(recogniser.lm, alphabet)
        with tempfile.TemporaryDirectory() as folder:
            self.decoder = build_ctc_decoder(
                self.like, Path(folder), beam_size_token=PEER_TOKEN_BEAM
            )

    @torch.inference_mode()
    def __call__(self, path: Path) -> NBest:
        samples, rate = soundfile.read(path, dtype="float32")
        speech = resample(torch.from_numpy(samples), rate, 16_000).numpy()
        inputs = self.extractor(speech, sampling_rate=16_000, return_tensors="pt")
        log_probs = self.like.prepare(self.network(**inputs).logits[0].log_softmax(dim=-1))
        found = self.decoder(torch.from_numpy(log_probs)[None])[0]
        return [Hypothesis(" ".join(each.words)) for each in found]


def table(data: Path, output: Path) -> None:
    inputs = {
        corpus: with_speech(
            read_labelled({"test": data / corpus / "test.csv"}, limit=RECORDINGS)["test"],
            CACHE,
        )
        for corpus in ("clinc150", "fsdd")
    }
    for checkpoint, (corpus, rows) in product((DEFAULT_MODEL, STRONGER_MODEL), inputs.items()):
        # torchaudio cannot spell new words, and the WERs are to show only the speed-ups.
        options = [f"acoustic_model={checkpoint}", "decoder.spelling_cost=null", *BRIEFLY]
        run = run_once("train", [f"data.train={data / corpus}/train.csv"], options, output / corpus)
        name = f"{checkpoint}, {corpus}" + " (synthetic speech)" * rows[0].synthetic
        heading(name, "× real time", "Ratio", "Median ms, singly", "Ratio", "WER %")
        _compare(run["folder"], rows, output / corpus / "recordings.jsonl")


def _compare(model_dir: Path, rows: Sequence[Utterance], manifest: Path) -> None:
    model, paths = suc_torch.load(model_dir), [each.audio.path for each in rows if each.audio]
    assert isinstance(model, suc_torch.Model)
    peer, peer_lists, our_lists = Peer(model), list[NBest](), list[NBest]()

    def in_python(part: slice) -> None:
        model.predict_all(recognised := model.recogniser(rows[part]))
        our_lists.extend(each.nbest or [] for each in recognised)

    with serving(model_dir) as post:

        def upload(path: Path) -> None:
            post(content=path.read_bytes())

        latencies = in_turns(
            [(work, paths[:TIMED_SINGLY]) for work in (peer, model.predict, upload)]
        )
        totals = total_in_turns(
            [
                lambda part: peer_lists.extend(map(peer, paths[part])),
                in_python,
                lambda part: concurrent_seconds(upload, paths[part]),
            ],
            len(rows),
        )
    duration = sum(soundfile.info(path).duration for path in paths)

    def report(name: str, total: float, latency: float = 0, found: Sequence[NBest] = ()) -> None:
        singly = (f"{1000 * latency:.0f}", latencies[0] / latency) if latency else ("", "")
        wer = word_error_rates(rows, found, model.normalise)[0] if found else None
        row(name, f"{duration / total:.1f}", totals[0] / total, *singly, "" if wer is None else wer)

    report("transformers and torchaudio", totals[0], latencies[0], peer_lists)
    report("Python", totals[1], latencies[1], our_lists)
    report("`suc serve`", totals[2], latencies[2])
    write_json_lines(manifest, map(manifest_row, rows))
    arguments = [f"model_dir={model_dir}", f"input={manifest}", "device=cpu"]
    report("`suc predict`, with its start", timed(lambda: run_command("predict", *arguments))[1])
