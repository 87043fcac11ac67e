"""Leaks, spellings of labels, and runs that could not mean anything."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import suc_torch
from suc_torch import Hypothesis, InputError
from suc_torch.commands.launch import launch
from suc_torch.data.corpus import Corpus
from suc_torch.data.labels import with_one_spelling
from suc_torch.data.overlap import kept_apart, recurring, without_sentences_of
from suc_torch.data.utterance import Utterance
from tests.builders import SENTENCES, misheard_rows, vowel, write_jsonl, write_splits

LONG = [f"would you be so kind and {text}" for text, _ in SENTENCES]


def recordings(numbers):
    return [Utterance(str(n), "ab"[n % 2], nbest=[], digest=f"sound {n}") for n in numbers]


def typed(texts):
    return [Utterance("", text=text) for text in texts]


def ids(rows):
    return {int(row.id) for row in rows}


@pytest.mark.parametrize(
    ("fields", "is_leak"),
    [
        ({"digest": "sound", "nbest": []}, True),
        ({"nbest": [Hypothesis("yes", -1.23456), Hypothesis("yet", -2.0)]}, True),
        ({"nbest": [Hypothesis("yes", confidence=0.98765)]}, True),
        ({"nbest": [Hypothesis("yes", confidence=0.999)]}, False),
        ({"nbest": [Hypothesis("yes"), Hypothesis("yet")]}, False),
        (
            {
                "nbest": [
                    Hypothesis("pay my bill"),
                    Hypothesis("play my bill"),
                    Hypothesis("pay Bill"),
                ]
            },
            True,
        ),
        ({"text": "pay my bill"}, False),
        ({"text": LONG[0]}, True),
    ],
)
def test_what_cannot_recur_by_chance(fields, is_leak):
    assert recurring([Utterance("a", **fields)], [Utterance("b", **fields)]) == [is_leak]


def test_a_shortened_copy_is_still_a_copy():
    whole = [Hypothesis(f"yes {rank}", -rank / 7) for rank in range(10)]
    assert recurring([Utterance("a", nbest=whole)], [Utterance("b", nbest=whole[:5])]) == [True]


def test_one_file_of_short_sentences_cannot_be_two_splits():
    assert all(recurring(typed(["yes", "no", "stop"]), typed(["yes", "no", "stop"])))
    assert not any(recurring(typed(["no", "yes", "stop"]), typed(["yes", "no", "stop"])))


def test_a_test_calls_transcript_is_no_training_example():
    call = Utterance("call-7", text="yes", nbest=[Hypothesis("yet")])
    assert recurring([replace(call, nbest=None), *typed(["yes"])], [call]) == [True, False]


def test_another_caller_may_say_the_same_long_sentence():
    first, second = (replace(row, text=LONG[0]) for row in recordings([1, 2]))
    assert recurring([first], [second, *typed(LONG)]) == [False]


def test_a_copied_file_takes_its_short_sentences_along():
    assert all(recurring(typed([*LONG, "yes"]), typed([*LONG, "Yes!"])))


def test_no_row_stays_in_two_splits():
    given = Corpus(
        recordings(range(20)), recordings(range(19, 30)), recordings([0, 29, 30, 31, 32])
    )
    train, dev, test = kept_apart(given, seed=0)
    assert (ids(train), ids(dev), test) == (set(range(1, 20)), set(range(20, 29)), given.test)


@pytest.mark.parametrize("rows", [recordings(range(40)), typed([*LONG, "yes"])])
def test_copies_of_training_rows_count_once(rows):
    assert kept_apart(Corpus(rows * 3, [], []), 0) == kept_apart(Corpus(rows, [], []), 0)


def test_short_sentences_and_other_labels_are_no_copies():
    rows = [*typed([*LONG, "yes", "yes"]), Utterance("", "other", text=LONG[0])]
    assert len(kept_apart(Corpus(rows, recordings([1]), []), 0).train) == len(rows)


def test_dev_is_split_off_when_it_is_the_test_set():
    train, dev, _ = kept_apart(Corpus(recordings(range(20)), *[recordings(range(20, 30))] * 2), 0)
    assert (len(dev), ids(train + dev)) == (3, set(range(20)))


def test_a_run_says_how_many_rows_it_left_out(tmp_path, capsys):
    test = misheard_rows()[:5] + misheard_rows(1)[5:]
    data = write_splits(tmp_path, train=misheard_rows(), test=test)
    launch(
        "train",
        [*data, "recipe.outer_iterations=0", "embedding=null", f"output_dir={tmp_path / 'run'}"],
    )
    log = capsys.readouterr().err
    assert "5 training row(s) are also in the test set" in log
    assert "initial models to 57 utterances" in log  # Dev has 10.


def test_lm_text_loses_the_test_transcripts_but_not_a_list_of_commands():
    test = {"test": typed([LONG[0], "stop", "go"])}
    assert without_sentences_of(test, [*LONG[:2], "stop", "go"], str) == [LONG[1], "stop", "go"]
    test = {"test": typed([*LONG, "stop"])}
    assert without_sentences_of(test, [*LONG, *LONG, "stop", "stop"], str) == ["stop"]


def test_the_trained_lm_never_sees_the_test_transcripts(train, tmp_path):
    secret = "i would like to hear some zither music"
    (tmp_path / "more.txt").write_text(f"{secret.title()}.\nplay the banjo\n")
    test = [{"text": secret, "nbest": ["play"], "label": "play"}]
    data = write_splits(tmp_path, train=misheard_rows(), test=test)
    train(*data, f"lm.text={tmp_path / 'more.txt'}", "recipe.outer_iterations=0")
    words = suc_torch.load(tmp_path / "run").recogniser.lm.vocabulary
    assert ("banjo" in words, "zither" in words) == (True, False)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Billing", "billing", "billing", "repairs", "repairs."], ["billing", "repairs"]),
        (["lost card", "Lost-Card", "lost_card", "lost_card"], ["lost_card"]),
        (["tier_1", "Tier 1", "tier\u200b 1"], ["tier_1"]),
        (["-1", "1", "1.5", "15", "C", "C#", "C++", "!", "."], None),
    ],
)
def test_a_class_is_named_by_its_commonest_spelling(labels, classes):
    corpus = with_one_spelling(Corpus([Utterance("", label) for label in labels], [], []))
    assert corpus.labels == (classes or sorted(labels))


def test_evaluate_reads_labels_in_the_models_spelling(suc, run_dir, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": "pay my bill", "label": "PAY."}])
    assert (
        json.loads(suc("evaluate", f"model_dir={run_dir}", f"data.test={path}"))["test"]["cer"] == 0
    )


def test_evaluate_needs_a_label_that_the_model_knows(suc, run_dir, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": "pay my bill", "label": "0"}])
    with pytest.raises(SystemExit, match=r"labels such as '0', and the model has 'pay'"):
        suc("evaluate", f"model_dir={run_dir}", f"data.test={path}")


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ({"test": misheard_rows()}, "72 of the 72 test rows are also in the training set"),
        ({"test": [{"text": "pay", "label": "0"}]}, "no label of the test set"),
        ({"train": [row | {"nbest": []} for row in misheard_rows()]}, "every training N-best list"),
        ({"train": [row | {"nbest": ["<unk>"]} for row in misheard_rows()]}, "is empty"),
    ],
)
def test_a_run_that_could_mean_nothing_stops(train, tmp_path, splits, message):
    with pytest.raises(SystemExit, match=message):
        train(*write_splits(tmp_path, **{"train": misheard_rows()} | splits))
    assert not (tmp_path / "run").exists()


def write_calls(folder, sound):
    for number in range(6):
        soundfile.write(folder / f"{number}.wav", sound(number), 16_000)
    rows = [{"audio": f"{n}.wav", "label": n % 2, "text": "Rechnung bezahlen"} for n in range(6)]
    return write_splits(folder, train=rows)


def test_recordings_without_a_voice_stop_a_run(train, tiny_checkpoint, tmp_path):
    data = write_calls(tmp_path, lambda seed: np.random.default_rng(seed).normal(0, 0.01, 8000))
    with pytest.raises(SystemExit, match="no training recording has a voice"):
        train(*data, f"acoustic_model={tiny_checkpoint}")


def test_a_language_that_the_recogniser_lacks_needs_labels_alone(train, tiny_checkpoint, tmp_path):
    data = write_calls(tmp_path, lambda number: vowel(pitch=100 + 20 * number))
    options = [
        *data,
        f"acoustic_model={tiny_checkpoint}",
        "language=de",
        "recipe.outer_iterations=0",
    ]
    with pytest.raises(SystemExit, match="does not know language=de"):
        train(*options)
    train(*options, "data.columns.text=null")
    assert not suc_torch.load(tmp_path / "run").predict(tmp_path / "0.wav").rejected


def test_a_model_of_german_text_does_not_listen_in_english(train, tmp_path):
    rows = [{"text": "ja bitte", "label": "ja"}, {"text": "nein danke", "label": "nein"}]
    train(*write_splits(tmp_path, train=rows), "language=de", "recipe.outer_iterations=0")
    with pytest.raises(InputError, match="knows only English"):
        suc_torch.load(tmp_path / "run").predict(vowel(), sample_rate=16_000)
