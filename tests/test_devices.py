"""The code that a GPU runs, as far as a CPU can test it."""

from contextlib import ExitStack

import numpy as np
import pytest
import torch

import suc_torch
from suc_torch import precision
from suc_torch.asr import ctc_network
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.data.audio import Waveform
from suc_torch.data.manifest import read_input
from suc_torch.nbest.batch import NOISE_WIDTH
from suc_torch.scorers import maxent
from suc_torch.training.losses import ClassMCE, PairedMCE, SummedLikelihood
from tests.builders import misheard_rows, write_jsonl

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
RECORDINGS = [
    Waveform(np.random.default_rng(size).normal(0, 0.1, size).astype(np.float32), 16_000)
    for size in (9000, 41_234, 20_000, 33 * 16_000)
]


def assert_heard_alike(found, expected, tolerance):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.words.load(), theirs.words.load(), atol=tolerance, rtol=0)
        np.testing.assert_allclose(ours.states, theirs.states, atol=tolerance, rtol=0)


def waiting_forbidden(device):
    """A meta tensor has no values, so fetching one is an error as it is."""
    stack = ExitStack()
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
        stack.callback(torch.cuda.set_sync_debug_mode, "default")
    return stack


def test_a_batch_changes_a_recording_by_rounding_only(any_checkpoint, all_voice, monkeypatch):
    monkeypatch.setattr(precision, "has_fast_bfloat16", lambda device: False)
    model, sizes = AcousticModel(str(any_checkpoint)), []
    alone = list(map(model, RECORDINGS))
    model.network("").register_forward_hook(lambda *call: sizes.append(len(call[-1].logits)))
    monkeypatch.setitem(ctc_network.BATCH_SECONDS, "cpu", 100)
    monkeypatch.setitem(ctc_network.MIN_FILL, "cpu", 0)
    assert_heard_alike(model.transcribe_all(RECORDINGS), alone, tolerance=1e-4)
    assert sorted(sizes) == [2, 3]


def test_our_changes_to_a_network_leave_its_output_as_it_was(any_checkpoint, all_voice):
    import transformers

    model, recording = AcousticModel(str(any_checkpoint)), RECORDINGS[1]
    inputs = model.extractor(recording.samples, sampling_rate=16_000, return_tensors="pt")
    logits = transformers.AutoModelForCTC.from_pretrained(any_checkpoint)(**inputs).logits[0]
    found = model(recording).words.load()
    assert len(logits) - len(found) in (0, 1)
    expected = logits.log_softmax(dim=-1).numpy(force=True)[: len(found)]
    tolerance = 0.05 if precision.uses_bfloat16(model.device) else 1e-5
    np.testing.assert_allclose(found, expected, atol=tolerance)


def test_a_core_for_each_recording_changes_nothing(tiny_checkpoint):
    model, threads = AcousticModel(str(tiny_checkpoint)), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert_heard_alike(model.transcribe_all(RECORDINGS), map(model, RECORDINGS), tolerance=1e-5)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("classifier", ["network", "maxent"])
def test_a_step_never_waits_for_the_device(train, tmp_path, monkeypatch, device, classifier):
    monkeypatch.setattr(maxent, "MAX_DENSE_WEIGHTS", 30)
    path = write_jsonl(tmp_path / "a.jsonl", misheard_rows())
    options = [f"classifier={classifier}", "features.letters=true", "recipe.outer_iterations=0"]
    train(f"data.train={path}", *options)
    model = suc_torch.load(tmp_path / "run")
    lists = model.discriminant.encode(model.prepare_lists(read_input(path)))
    batch = lists.batch(np.arange(9), torch.rand(9, NOISE_WIDTH)).to(torch.device(device))
    discriminant = model.discriminant.to(device)
    labels = torch.zeros(9, dtype=torch.int64, device=device)
    for loss in (SummedLikelihood(), PairedMCE(1.0, 0.5), ClassMCE(1.0, 0.5, "sum")):
        discriminant.zero_grad()
        with waiting_forbidden(device):
            loss(discriminant(batch), labels).sum().backward()
        for parameter, *_ in discriminant.trainable():
            assert (parameter.grad.device.type, parameter.grad.shape) == (device, parameter.shape)
    with waiting_forbidden(device), pytest.raises(RuntimeError):  # So a wait would have shown.
        discriminant(batch).sum().item()
