import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import suc_torch
from suc_torch.data.manifest import read_input
from suc_torch.model.discriminant import Discriminant
from suc_torch.training.losses import PairedMCE
from suc_torch.training.module import JointTraining
from tests.builders import SENTENCES, misheard_rows, misheard_splits, write_jsonl
from tests.test_decoders import needs_flashlight
from tests.test_lm import kenlm_scores

TRAIN_SCRIPT = Path(__file__).parents[1] / "train.py"
LOG_PROBS = "scorers.lm.lm.log_probs"
TWO_BY_TWO = ["recipe.outer_iterations=2", "recipe.inner_iterations=2", "recipe.batch_size=25"]
PAPER = ["recipe=paper", *TWO_BY_TWO, "recipe.lm_step=0.5", "recipe.classifier_step=0.03"]


def last_parameters(run):
    state = torch.load(run / "checkpoints/last.ckpt", weights_only=True)["state_dict"]
    return {name.removeprefix("discriminant."): value for name, value in state.items()}


@pytest.fixture
def misheard(tmp_path):
    return misheard_splits(tmp_path)


@pytest.mark.parametrize("decoder", ["native", pytest.param("torchaudio", marks=needs_flashlight)])
@pytest.mark.parametrize("lm_step", [0.0, 2.0])
def test_the_trained_lm_changes_the_next_lists(
    train, emission_corpus, monkeypatch, decoder, lm_step
):
    decoded, encode = [], Discriminant.encode

    def record(discriminant, lists, corrections):
        if lists[0].held_out_lm is not None:  # So these are training lists.
            decoded.append([each.texts for each in lists])
        return encode(discriminant, lists, corrections)

    monkeypatch.setattr(Discriminant, "encode", record)
    options = [
        f"decoder={decoder}",
        "decoder.beam_size=30",
        f"recipe.lm_step={lm_step}",
        "recipe.classifier_step=0.03",
    ]
    metrics = train(*emission_corpus, "recipe=paper", *TWO_BY_TWO, *options)
    schedule = [(row["outer"], row["inner"]) for row in metrics["iterations"]]
    assert schedule == [(0, 0), (1, 1), (1, 2), (2, 1), (2, 2)]
    if lm_step:
        first, second = decoded
        assert any(set(before) != set(after) for before, after in zip(first, second, strict=True))
    else:
        assert len(decoded) == 1


@pytest.mark.parametrize(
    "recipe", [["recipe=paper", "recipe.lm_step=0.1"], ["recipe.batch_size=4"]]
)
def test_training_corrects_the_cascade(train, misheard, recipe):
    metrics = train(*misheard, *recipe)
    assert metrics["baselines"]["cascade"]["cer"] > 5
    assert metrics["test"]["cer"] == 0


def test_an_inner_iteration_is_an_lm_step_and_then_a_classifier_step(train, misheard, tmp_path):
    common = [
        *misheard,
        "recipe=paper",
        "recipe.inner_iterations=1",
        "recipe.batch_size=999",
        "recipe.lm_step=0.001",
        "recipe.classifier_step=0.03",
    ]
    train(*common, "recipe.outer_iterations=0", name="start")
    train(*common, "recipe.outer_iterations=1")

    model, rows = suc_torch.load(tmp_path / "start"), read_input(tmp_path / "train.jsonl")
    batch = model.discriminant.encode(model.prepare_lists(rows)).batch(np.arange(len(rows)))
    labels = torch.tensor([model.labels.index(row.label) for row in rows])
    discriminant, loss = model.discriminant, PairedMCE(eta=1.0, alpha=0.5)
    loss.prepare(3, [(discriminant(batch).detach(), labels)])
    for part, step in [
        (discriminant.language_model.lm, 0.001),
        (discriminant.scorers.classifier, 0.03),
    ]:
        discriminant.zero_grad()
        loss(discriminant(batch), labels).sum().backward()
        torch.optim.SGD(part.parameters(), lr=step).step()
    torch.testing.assert_close(last_parameters(tmp_path / "run"), discriminant.state_dict())


def test_the_papers_step_sizes_are_chosen_on_dev_unless_given(train, misheard):
    common = [*misheard, "recipe=paper", "recipe.outer_iterations=1", "recipe.classifier_step=0"]
    fixed, chosen = train(*common, "recipe.lm_step=0.001", name="fixed"), train(*common)
    assert fixed["step_sizes"]["lm"] == 0.001 < chosen["step_sizes"]["lm"]
    assert chosen["dev"]["cer"] < fixed["dev"]["cer"]
    assert [each["name"] for each in chosen["scorers"]] == ["recogniser", "lm", "classifier"]


def test_dev_can_choose_the_untrained_start(train, tmp_path):
    rows = misheard_rows()
    # Training learns to hear "play" as "pay", which is wrong here.
    dev = [
        row | {"nbest": row["nbest"][:2], "label": "play"} for row in rows if "pay " in row["text"]
    ]
    data = [
        f"data.{k}={write_jsonl(tmp_path / f'{k}.jsonl', v)}"
        for k, v in [("train", rows), ("dev", dev)]
    ]
    assert train(*data, *PAPER)["best_iteration"] == 0
    saved = load_file(tmp_path / "run/model/model.safetensors")
    assert torch.equal(saved[LOG_PROBS], saved["scorers.lm.initial"][0])
    assert not torch.equal(saved[LOG_PROBS], last_parameters(tmp_path / "run")[LOG_PROBS])


def test_the_exported_lm_is_the_trained_one(train, misheard, tmp_path):
    assert train(*misheard, "recipe=paper", "recipe.lm_step=2")["best_iteration"] > 0
    lm, texts = suc_torch.load(tmp_path / "run").recogniser.lm, [text for text, _ in SENTENCES]
    assert (lm.log_probs[1:] == 0).any()  # So the bound was needed.
    exported = kenlm_scores(tmp_path / "run/model/lm.arpa", texts)
    assert exported == pytest.approx(lm.score(texts), abs=1e-4)


def test_the_seed_decides_the_result(train, emission_corpus, tmp_path):
    for name, seed in [("a", 0), ("b", 0), ("c", 1)]:
        train(*emission_corpus, *PAPER, f"seed={seed}", name=name)
    a, b, c = (last_parameters(tmp_path / name)["scorers.classifier.weights"] for name in "abc")
    assert torch.equal(a, b)
    assert not torch.equal(a, c)


@pytest.mark.parametrize("recipe", [PAPER, TWO_BY_TWO])
@pytest.mark.parametrize("epoch", [0, 2, 3])
def test_a_resumed_run_equals_an_unbroken_one(train, emission_corpus, tmp_path, recipe, epoch):
    unbroken, training_step = (
        train(*emission_corpus, *recipe, name="unbroken"),
        JointTraining.training_step,
    )

    def crash(module, step):
        if module.current_epoch == epoch:
            raise MemoryError
        return training_step(module, step)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JointTraining, "training_step", crash)
        with pytest.raises(SystemExit):
            train(*emission_corpus, *recipe)
    assert train(*emission_corpus, *recipe, "resume=true") == unbroken
    runs = (last_parameters(tmp_path / name) for name in ("run", "unbroken"))
    torch.testing.assert_close(*runs, rtol=0, atol=0)


def test_a_killed_run_resumes_to_the_same_model(train, emission_corpus, tmp_path):
    arguments = [
        *emission_corpus,
        "trainer.accelerator=cpu",
        "embedding=null",
        f"output_dir={tmp_path / 'run'}",
    ]
    with subprocess.Popen(
        [sys.executable, TRAIN_SCRIPT, *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        assert any(line.startswith("Iteration 2") for line in process.stderr)
        process.kill()
    train(*emission_corpus, "resume=true")
    train(*emission_corpus, name="unbroken")
    resumed, unbroken = (
        tmp_path / name / "model/model.safetensors" for name in ("run", "unbroken")
    )
    torch.testing.assert_close(load_file(resumed), load_file(unbroken), rtol=0, atol=0)


def test_without_transcripts_or_a_dev_set(train, tmp_path):
    rows = [{"label": label, "nbest": [text, text + " now"]} for text, label in SENTENCES]
    metrics = train(f"data.train={write_jsonl(tmp_path / 'a.jsonl', rows)}")
    assert metrics["dev"].items() >= {"utterances": 11, "cer": 0.0, "wer": None}.items()
    assert metrics["test"]["cer"] is None


def test_one_row_for_each_class(train, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\nyes please,yes\nno thanks,no\n")
    train(f"data.train={tmp_path / 'a.csv'}")
    assert suc_torch.load(tmp_path / "run").predict(text="No!").label == "no"


def test_starting_from_an_arpa_file(train, emission_corpus, tmp_path):
    suc_torch.NgramLM.estimate([text.upper() for text, _ in SENTENCES], 2).to_arpa(tmp_path / "lm")
    metrics = train(*emission_corpus, f"lm.arpa={tmp_path / 'lm'}", "recipe.outer_iterations=0")
    assert suc_torch.load(tmp_path / "run").recogniser.lm.order == 2
    assert metrics["test"]["wer"] < 40


def test_tensorboard(run_dir):
    events = EventAccumulator(str(run_dir / "tensorboard")).Reload()
    for tag in ("dev/cer", "dev/wer", "dev/oracle_wer"):
        assert [event.step for event in events.Scalars(tag)][:3] == [0, 1, 2]
    assert len(events.Scalars("test/cer")) == 1
    assert events.Scalars("train/loss")[0].value > 0
    assert "test/confusion" in events.Tags()["images"]
    assert b"recipe.lm_step" in events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
