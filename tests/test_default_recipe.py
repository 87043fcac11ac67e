import json
import shutil

import numpy as np
import pytest
import torch

import suc_torch
from suc_torch import NgramLM
from suc_torch.asr.acoustic import AcousticModel
from suc_torch.asr.recogniser import DecoderSettings, Recogniser
from suc_torch.data.alphabet import Alphabet
from suc_torch.data.emissions import Emissions
from suc_torch.data.utterance import Utterance
from suc_torch.nbest.lists import NBestLists, prepare_list
from suc_torch.nbest.scores import ScoreReader
from suc_torch.training.folds import decode_held_out, held_out_lms
from tests.builders import (
    SENTENCES,
    TOKENS,
    emissions_of,
    misheard_rows,
    misheard_splits,
    write_jsonl,
)


def test_a_fold_is_decoded_without_its_transcripts_but_with_what_training_changed():
    texts = ["pay my bill", "pay my bull"] * 3 + ["pay my zither"]
    alphabet, lm = Alphabet.from_tokens(TOKENS), NgramLM.estimate(texts)
    rows = [Utterance("", emissions=Emissions(emissions_of(text), alphabet)) for text in texts]
    recogniser, folds = (
        Recogniser(AcousticModel("unused"), lm, DecoderSettings()),
        list(held_out_lms(texts, [], np.arange(7)[:, None], 3)),
    )

    def prepare_lists(some):
        return NBestLists(prepare_list(each, str, ScoreReader(())) for each in some)

    def best_texts(change):
        pairs = [(rows[fold.rows[0]], fold.lm) for fold in folds]
        lists = decode_held_out(recogniser, prepare_lists, pairs, change)
        return [each.texts[0] for each in lists]

    assert best_texts(None)[:6] == texts[:6]
    assert "zither" not in best_texts(None)[6]
    change = torch.zeros(2, len(lm.trie))
    change[0, [text.endswith("bull") for text in lm.trie.texts()]] = -30
    assert best_texts(change)[:6] == ["pay my bill"] * 6


def test_only_auto_decoder_weights_are_tuned(train, emission_corpus, tmp_path):
    def wer(name, *options):
        metrics = train(*emission_corpus, "recipe.outer_iterations=0", *options, name=name)
        return metrics["dev"]["wer"]

    fixed = ["decoder.lm_weight=0.7", "decoder.spelling_cost=null"]
    assert wer("tuned", *fixed) <= wer("start", *fixed, "decoder.word_score=3")
    assert wer("all") < wer("start2", *fixed, "decoder.word_score=3")
    settings = suc_torch.load(tmp_path / "tuned").recogniser.settings
    assert (settings.lm_weight, settings.spelling_cost) == (0.7, None)


def test_context_decides_what_the_words_cannot(train, tmp_path):
    prompts = {"Pay now?": "pay", "Shall I play it?": "play"}
    rows = [{"text": "yes", "context": prompt, "label": label} for prompt, label in prompts.items()]
    train(f"data.train={write_jsonl(tmp_path / 'a.jsonl', rows * 10)}")
    model = suc_torch.load(tmp_path / "run")
    assert {
        prompt: model.predict(text="yes", context=prompt).label for prompt in prompts
    } == prompts


def test_emissions_with_few_transcripts_and_extra_text(
    train, emission_corpus, corpus_dir, tmp_path
):
    folder = shutil.copytree(corpus_dir, tmp_path / "corpus")
    rows = [json.loads(line) for line in (folder / "train.jsonl").read_text().splitlines()]
    write_jsonl(folder / "train.jsonl", rows[:3] + [row | {"text": None} for row in rows[3:]])
    (folder / "text.txt").write_text("\n".join(text.title() + "." for text, _ in 3 * SENTENCES))
    data = [f"data.train={folder / 'train.jsonl'}", *emission_corpus[1:]]
    alone = train(*data, name="alone")["test"]
    helped = train(*data, f"lm.text={folder / 'text.txt'}")["test"]
    assert helped["wer"] < alone["wer"] / 2
    assert helped["cer"] < 20


@pytest.mark.parametrize(
    "options",
    [
        ["classifier=maxent"],
        ["loss=class_mce"],
        ["loss=class_mce", "recipe.decision_rule=max"],
        ["loss=paired_mce"],
        ["recipe.experts=false"],
        ["recipe=paper", "loss=likelihood", "recipe.decision_rule=sum"],
    ],
)
def test_each_choice_lowers_its_loss(train, tmp_path, options):
    path = write_jsonl(tmp_path / "a.jsonl", misheard_rows())
    metrics = train(f"data.train={path}", f"data.dev={path}", "recipe.batch_size=8", *options)
    assert metrics["iterations"][-1]["loss"] < metrics["iterations"][1]["loss"]


def test_the_encoder_knows_words_that_training_lacked(train, tmp_path):
    data = misheard_splits(tmp_path)
    metrics = train(*data, "classifier=encoder", "recipe.experts=false", "recipe.batch_size=8")
    assert metrics["test"]["cer"] == 0

    model = suc_torch.load(shutil.move(tmp_path / "run/model", tmp_path / "moved"))
    new = {"settle an invoice": "pay", "some jazz tunes": "play", "overnight accommodation": "stay"}
    together = model.predict_all([Utterance("", text=text) for text in new])
    assert [each.label for each in together] == list(new.values())
    alone = [model.predict(text=text).confidence for text in new]
    np.testing.assert_allclose(alone, [each.confidence for each in together], atol=1e-4)


def test_any_script_with_ragged_lists(train, tmp_path):
    requests = {
        "支払い": ["料金を払いたい", "请帮我付款", "хочу оплатить счёт"],
        "إلغاء": ["أريد الإلغاء", "रद्द करें", "ยกเลิกบริการ"],
    }
    rows = [
        {"label": label, "nbest": nbest}
        for label, texts in requests.items()
        for text in texts
        for nbest in ([text], [text, text, ""], [{"text": text, "confidence": 0.9}, "x"], [])
    ]
    train(f"data.train={write_jsonl(tmp_path / 'a.jsonl', rows)}")
    model = suc_torch.load(tmp_path / "run")
    new = ["払いたい", "付款", "ОПЛАТИТЬ", "الإلغاء", "रद्द", "ยกเลิก"]
    assert [model.predict(text=text).label for text in new] == ["支払い"] * 3 + ["إلغاء"] * 3


def test_text_alone_leaves_the_lm_as_it_was(train, tmp_path):
    rows = [{"text": text, "label": label} for text, label in SENTENCES]
    train(f"data.train={write_jsonl(tmp_path / 'a.jsonl', rows)}", "recipe.batch_size=8")
    state = torch.load(tmp_path / "run/checkpoints/last.ckpt", weights_only=True)["state_dict"]
    before, after = (
        state["discriminant.scorers.lm.initial"][0],
        state["discriminant.scorers.lm.lm.log_probs"],
    )
    torch.testing.assert_close(after, before, atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("said", "word_score", "rejected"), [("pay", -99.0, False), ("    ", 40.0, True)]
)
def test_the_sound_decides_what_is_silence_not_the_lm(run_dir, said, word_score, rejected):
    model = suc_torch.load(run_dir)
    model.recogniser.settings = DecoderSettings(word_score=word_score, nbest=1, beam_threshold=200)
    emissions = Emissions(emissions_of(said), Alphabet.from_tokens(TOKENS))
    row = Utterance("", emissions=emissions, states=np.ones(1, np.float32))
    lists = model.prepare_lists(model.recogniser([row]))
    (prediction,) = model.decide(
        lists, model.class_scores(lists)._replace(has_sound=np.ones(1, int))
    )
    assert bool(prediction.text) != bool(said.strip())
    assert prediction.rejected == rejected


def test_the_experts_learn_from_dev(train, tmp_path):
    rows = [{"text": text, "label": label} for text, label in SENTENCES]
    new = write_jsonl(
        tmp_path / "new.jsonl", [{"text": "qq", "label": "pay"}, {"text": "zz", "label": "play"}]
    )
    data = [f"data.train={write_jsonl(tmp_path / 'a.jsonl', rows)}", f"data.dev={new}"]
    train(*data, "recipe.outer_iterations=0")
    model = suc_torch.load(tmp_path / "run")
    assert [model.predict(text=text).label for text in ("qq", "zz")] == ["pay", "play"]
