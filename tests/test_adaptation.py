"""`recipe=adapt`, on tiny untrained networks."""

import itertools
import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import suc_torch
from suc_torch import precision
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.adapters import Adapters, add_trainable_adapters
from suc_torch.asr.cache import transcribe_all
from suc_torch.asr.ctc_network import run_batch
from suc_torch.asr.decoder import IMPOSSIBLE
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.audio import Waveform
from suc_torch.data.manifest import read_input
from suc_torch.training import adaptation
from suc_torch.training.module import JointTraining
from tests.builders import misheard_splits, read_jsonl, vowel, vowel_splits

ADAPT = ["recipe=adapt", "recipe.batch_size=4", "recipe.folds=2", "recipe.inner_iterations=1"]
ADAPT += ["decoder.nbest=4", "decoder.beam_size=20", "decoder.spelling_cost=null"]
ADAPT += ["decoder.lm_weight=1", "decoder.word_score=0"]


def learnt_adapters(run):
    (checkpoint,) = (run / "checkpoints").glob("*.ckpt")
    state = torch.load(checkpoint)["state_dict"]
    return {name: each for name, each in state.items() if name.startswith("adaptation")}


def without_dev(splits):
    """The last iteration is then saved, whatever it is worth."""
    return [splits[0], "data.limit=4", splits[2]]


def test_a_ctc_score_sums_over_every_alignment():
    alphabet, logits = Alphabet.from_tokens(["<blank>", "|", "a", "b"]), torch.randn(3, 4)
    texts = [[2, 1], [2, 2, 1], [2, 1, 3, 1], [], [2, 2, 2, 1]]
    expected = torch.zeros(len(texts))
    for *path, closing in itertools.product(range(4), range(4), range(4), (0, 1)):
        said = [token for token, _ in itertools.groupby([*path, closing]) if token]
        if said in texts:
            expected[texts.index(said)] += logits.softmax(dim=1)[range(3), path].prod()
    found = adaptation.ctc_scores(logits, texts, alphabet)
    torch.testing.assert_close(found, expected.log().clamp(min=IMPOSSIBLE))


def test_merged_adapters_hear_as_the_trained_ones_do(any_checkpoint, all_voice, monkeypatch):
    monkeypatch.setattr(precision, "has_fast_bfloat16", lambda device: False)
    model, speech = AcousticModel(str(any_checkpoint)), Waveform(vowel(1.5), 16_000)
    network = model.network_to_adapt()
    parameters = add_trainable_adapters(network, rank=2)
    for each in parameters.values():
        torch.nn.init.normal_(each, std=0.3)
    (frames,) = run_batch(network, model.extractor, [model.speech_in(speech).samples])
    expected = frames.logits.log_softmax(dim=-1).numpy(force=True)
    merged = model.with_adapters(Adapters(parameters))(speech).words.load()
    np.testing.assert_allclose(merged, expected, atol=1e-4)
    assert np.abs(model(speech).words.load() - expected).max() > 0.01


def test_the_saved_model_is_the_one_that_was_judged(train, suc, any_checkpoint, tmp_path):
    data = without_dev(vowel_splits(tmp_path))
    metrics = train(*data, *ADAPT, f"acoustic_model={any_checkpoint}", "recipe.acoustic_step=0.05")
    run, test = tmp_path / "run", read_input(tmp_path / "test.jsonl")
    saved = [name for name in load_file(run / "model/model.safetensors") if "layers" in name]
    assert saved
    assert all(name.endswith((".up", ".down")) for name in saved)

    model = suc_torch.load(run)
    expected = [row["confidence"] for row in read_jsonl((run / "predictions.jsonl").read_text())]
    assert [each.confidence for each in model.predict_all(test)] == pytest.approx(expected)
    # The cache holds these recordings as the pretrained model heard them.
    evaluated = json.loads(suc("evaluate", f"model_dir={run}", data[-1]))
    assert evaluated["test"] == pytest.approx(metrics["test"])
    adapted, frozen = (
        transcribe_all(test, each.recogniser.acoustic_model, tmp_path)
        for each in (model, model.with_adapters(Adapters()))
    )
    assert np.abs(adapted[0].emissions.load() - frozen[0].emissions.load()).max() > 0.001
    assert [each.confidence for each in model.predict_all(frozen)] == pytest.approx(expected)


def test_the_class_loss_alone_trains_the_adapters(train, tiny_checkpoint, tmp_path):
    options = ["recipe.ctc_weight=0", "recipe.experts=false", "loss=likelihood"]
    splits = vowel_splits(tmp_path)
    train(*splits, *ADAPT, *options, f"acoustic_model={tiny_checkpoint}")
    ups = list(learnt_adapters(tmp_path / "run").values())[1::2]
    assert all(each.any() for each in ups)


def test_labels_are_enough_and_recomputing_changes_nothing(
    train, tiny_checkpoint, tmp_path, monkeypatch
):
    options = [
        *vowel_splits(tmp_path, transcribed=False),
        *ADAPT,
        f"acoustic_model={tiny_checkpoint}",
    ]
    train(*options, name="kept")
    monkeypatch.setitem(adaptation.SECONDS_KEPT, "cpu", 0)
    train(*options, name="recomputed")
    kept, recomputed = (learnt_adapters(tmp_path / name) for name in ("kept", "recomputed"))
    assert all(each.any() for each in kept.values())
    torch.testing.assert_close(kept, recomputed)


def test_a_resumed_run_equals_an_unbroken_one(train, tiny_checkpoint, tmp_path):
    options = [*vowel_splits(tmp_path), *ADAPT, f"acoustic_model={tiny_checkpoint}"]
    options.append("recipe.inner_iterations=2")
    unbroken, training_step = train(*options, name="unbroken"), JointTraining.training_step

    def crash(module, step):
        if module.current_epoch == 3:
            raise MemoryError
        return training_step(module, step)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JointTraining, "training_step", crash)
        with pytest.raises(SystemExit):
            train(*options)
    assert train(*options, "resume=true") == unbroken
    runs = (learnt_adapters(tmp_path / name) for name in ("run", "unbroken"))
    torch.testing.assert_close(*runs, rtol=0, atol=0)


def test_in_mixed_precision(train, tiny_checkpoint, tmp_path):
    options = [f"acoustic_model={tiny_checkpoint}", "trainer.precision=bf16-mixed"]
    train(*vowel_splits(tmp_path), *ADAPT, *options)
    for each in learnt_adapters(tmp_path / "run").values():
        assert each.dtype == torch.float32
        assert each.any()
        assert each.isfinite().all()


def test_recordings_that_are_too_long_teach_nothing(train, tiny_checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(adaptation, "LONGEST_UNCUT", 0)
    train(*vowel_splits(tmp_path), *ADAPT, f"acoustic_model={tiny_checkpoint}")
    assert not any(each.any() for each in list(learnt_adapters(tmp_path / "run").values())[1::2])


def test_it_needs_recordings(train, tmp_path):
    with pytest.raises(SystemExit, match="it needs recordings"):
        train(*misheard_splits(tmp_path), "recipe=adapt")
