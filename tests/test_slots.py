"""Slots, from rows to predictions."""

import itertools
import json

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import suc_torch
from suc_torch import InputError, NgramLM
from suc_torch.commands.launch import launch
from suc_torch.data.manifest import BadRow, manifest_row, read_input
from suc_torch.data.slots import parse_slots, read_marks
from suc_torch.data.text import Normaliser
from suc_torch.data.utterance import Slot, Utterance
from suc_torch.data.value_lists import read_value_lists
from suc_torch.model.explanation import explain
from suc_torch.model.scope import made_up_by_the_lm
from suc_torch.nbest.lists import NBestList
from suc_torch.slots import fitting
from suc_torch.slots.annotation import locate, projected
from suc_torch.slots.crf import CRF
from suc_torch.slots.examples import SlotExample, with_mishearings
from suc_torch.slots.expansion import expanded
from suc_torch.slots.filler import FEATURES, Reading, best_supported
from suc_torch.slots.numbers import in_digits, spoken_forms
from suc_torch.slots.ranking import ReadingRanker
from suc_torch.slots.values import SlotValues
from suc_torch.training.losses import ClassMCE, PairedMCE, SummedLikelihood
from tests.builders import TOKENS, emissions_of, read_jsonl, write_jsonl, write_splits

CITIES = ["boston", "denver", "new york", "dallas", "salt lake city"]
FLIGHTS = [
    "fly from [{}](origin) to [{}](destination)",
    "i need a flight to [{1}](destination) from [{0}](origin)",
    "book flight [757](number) from [{}](origin) to [{}](destination) please",
]
VALUES = """slot;value;synonyms
Destination.;Milwaukee;
destination;new york;the big apple|NYC
origin;Burbank;
"""


def pairs(prediction):
    return {each["name"]: each["value"] for each in prediction.slots}


def flights():
    routes = itertools.permutations(CITIES, 2)
    return [FLIGHTS[n % 3].format(*route) for n, route in enumerate(routes)]


def listed(**lists):
    return SlotValues.listed(lists, Normaliser())


@pytest.fixture
def quick_tagger(monkeypatch):
    monkeypatch.setattr(fitting, "MIN_STEPS", 60)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slots")
    rows = [f"{text},flight" for text in flights()]
    rows += [f"{text},greeting" for text in ("hello", "hi there", "good morning", "hello again")]
    (folder / "a.csv").write_text("\n".join(["text,label", *rows]))
    (folder / "values.csv").write_text(VALUES)
    test = [{"text": "fly from dallas to NYC", "label": "flight"}] * 2
    test[0] = test[0] | {"slots": {"ORIGIN": "Dallas", "destination": "the big apple"}}
    test[1] = test[1] | {"slots": {"origin": "dallas", "destination": "boston"}}
    data = [f"data.train={folder}/a.csv", f"data.values={folder}/values.csv"]
    data += write_splits(folder, test=test)
    launch("train", [*data, "embedding=null", f"output_dir={folder}/run"])
    return folder / "run"


@pytest.fixture(scope="module")
def model(run):
    return suc_torch.load(run)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fly from denver to Milwaukee", {"origin": "denver", "destination": "Milwaukee"}),
        ("fly from burbank to the big apple", {"origin": "Burbank", "destination": "new york"}),
        ("fly from denver to milwakee", {"origin": "denver", "destination": "Milwaukee"}),
        ("fly from tulsa to newyork", {"origin": "tulsa", "destination": "new york"}),
        ("book flight seven fifty seven from dallas", {"number": "757", "origin": "dallas"}),
        ("fly from denver to dulles", {"origin": "denver", "destination": "dulles"}),
        ("fly from denver to bolton", {"origin": "denver", "destination": "bolton"}),
        ("book flight two hundred and fifty from dallas", {"number": "250", "origin": "dallas"}),
        ("book flight -757 from dallas", {"number": "-757", "origin": "dallas"}),
        ("hello", {}),
    ],
)
def test_values_are_canonical_and_need_no_example(model, text, expected):
    assert pairs(model.predict(text=text)) == expected


def test_a_slot_can_come_from_the_third_hypothesis(model):
    nbest = [f"fly from boston to {each}" for each in ("dead fur", "den for", "denver")]
    prediction = model.predict(nbest=nbest)
    assert prediction.slots[1] == {"name": "destination", "value": "denver", "text": "denver"}
    assert prediction.text == nbest[2]
    readings = explain(model, Utterance("", nbest=list(map(suc_torch.Hypothesis, nbest))))[
        "readings"
    ]
    assert max(readings, key=lambda each: each["belief"])["slots"] == prediction.slots


def test_a_listed_value_is_decoded_though_no_example_has_it(model):
    search = suc_torch.BeamSearch(model.recogniser.lm, TOKENS, lm_weight=2.0)
    best = search(emissions_of("fly from burbenk to milwaukie"))[0]
    assert best.text == "fly from burbank to milwaukee"


def test_slots_are_wherever_a_result_is(run, suc):
    scores = json.loads((run / "metrics.json").read_text())["test"]
    assert (scores["slot_f1"], scores["exact_match"]) == (75, 50)
    test = f"{run.parent}/test.jsonl"
    assert json.loads(suc("evaluate", f"model_dir={run}", f"data.test={test}"))["test"] == scores
    row = read_jsonl(suc("predict", f"model_dir={run}", f"input={test}"))[0]
    assert row["slots"][1] == {"name": "destination", "value": "new york", "text": "nyc"}
    report = (run / "report.html").read_text()
    assert "destination: <bdi>boston</bdi>" in report
    assert "Slot F1 is 75.00%" in report
    board = EventAccumulator(str(run / "tensorboard")).Reload()
    assert board.Scalars("test/slot_f1")[0].value == 75


def misheard(take):
    """The first hypothesis has another city, and only an LM can tell: nobody flies to dallas."""
    rows = []
    for origin, opening in itertools.product(CITIES[:4], ("fly", "go", "travel")):
        text = f"{opening} from {origin} to dulles"
        nbest = [text.replace("dulles", "dallas"), text]
        nbest = [{"text": each, "score": -take - n / 7} for n, each in enumerate(nbest)]
        slots = {"origin": origin, "destination": "dulles"}
        rows.append({"label": "flight", "slots": slots, "nbest": nbest, "text": text})
    return rows


@pytest.mark.parametrize("options", [[], ["recipe=paper", "recipe.outer_iterations=1"]])
def test_one_class_is_enough_and_a_wrong_slot_trains_the_lm(train, tmp_path, quick_tagger, options):
    (tmp_path / "values.yaml").write_text("destination: [dallas, dulles]")
    untranscribed = [row | {"text": None} for row in misheard(4)]
    data = write_splits(
        tmp_path, train=misheard(1) + untranscribed, dev=misheard(2), test=misheard(3)
    )
    metrics = train(*data, f"data.values={tmp_path}/values.yaml", *options)
    assert metrics["test"]["exact_match"] == 100
    model = suc_torch.load(tmp_path / "run")
    lm = model.discriminant.language_model
    changes = dict(zip(lm.lm.trie.texts(), lm.change()[0].tolist(), strict=True))
    assert changes["boston to dulles"] > 0 > changes["boston to dallas"]
    assert explain(model, read_input(tmp_path / "test.jsonl")[0])["runner_up"] is None


def test_slots_are_learnt_from_emissions(train, tmp_path, quick_tagger):
    (tmp_path / "tokens.txt").write_text("\n".join(TOKENS))
    rows = []
    for number, marked in enumerate(each for each in flights() * 2 if "757" not in each):
        emissions = emissions_of(read_marks(marked).text, noise=2, seed=number, margin=6)
        np.save(tmp_path / f"{number}.npy", emissions)
        rows.append({"emissions": f"{number}.npy", "text": marked, "label": "flight"})
    metrics = train(*write_splits(tmp_path, train=rows[:20], dev=rows[20:24], test=rows[24:]))
    assert metrics["test"]["exact_match"] == 100


def test_every_row_with_a_value_that_was_not_said_is_named(train, tmp_path):
    rows = [
        {"text": f"a small tea {n}", "label": "a", "slots": {"size": "small"}} for n in "abcdefg"
    ]
    rows[1]["slots"], rows[4]["slots"] = {"size": "large"}, {"size": "small", "drink": "small"}
    with pytest.raises(SystemExit) as stop:
        train(f"data.train={write_jsonl(tmp_path / 'a.jsonl', rows)}")
    assert "row 2: its text has neither 'large'" in str(stop.value)
    assert "row 5: the words of drink='small' belong to another slot" in str(stop.value)


@pytest.mark.parametrize(
    ("marked", "slot"),
    [
        ("a [big](size) one", Slot("size", "big", "big", 2)),
        ("a [big](size:large) one", Slot("size", "large", "big", 2)),
        ('a [big]{"entity": "size", "value": "large"} one', Slot("size", "large", "big", 2)),
        ('a [big][{"entity": "size", "role": "cup"}] one', Slot("size.cup", "big", "big", 2)),
    ],
)
def test_marks(marked, slot, tmp_path):
    (row,) = read_input(write_jsonl(tmp_path / "a.jsonl", [{"text": marked}]))
    assert (row.text, row.slots) == ("a big one", (slot,))
    assert read_input(write_jsonl(tmp_path / "a.jsonl", [manifest_row(row)])) == [row]


@pytest.mark.parametrize("text", ["[noise] (laughs) yes", "see [this](https://example.org)", "a]["])
def test_other_brackets_are_no_marks(text):
    assert read_marks(text) == (text, ())


def test_the_field_in_each_form():
    expected = (Slot("top", "ham"), Slot("top", "7"))
    assert parse_slots({"top": ["ham", 7], "size": None}) == expected
    assert parse_slots('[{"name": "top", "value": "ham"}, {"Name": "top", "value": 7}]') == expected


@pytest.mark.parametrize("slots", ["size=large", 5, ["large"], [{"name": "size"}], {"a": {"b": 1}}])
def test_a_bad_field_is_a_bad_row(slots, tmp_path):
    (row,) = read_input(write_jsonl(tmp_path / "a.jsonl", [{"text": "a", "slots": slots}]))
    assert isinstance(row, BadRow)
    assert "slot" in str(row.error)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'Sizes\n\nSlot,Value,Synonyms\nsize,no,\nsize,large,"big, 1,000 ml"\n'),
        ("a.tsv", "slot\tvalue\tsynonym\nsize\tno\nsize\tlarge\tbig\nsize\tlarge\t1,000 ml\n"),
        ("b.csv", 'slot,value,Synonym 1,synonym2\nsize,no\nsize,large,big,"1,000 ml"\n'),
        ("b.yml", "size:\n  no: null\n  large: big, 1,000 ml\n"),
        ("b.json", '{\t"size": ["no", {"value": "large", "synonyms": ["big", "1,000 ml"]}]}'),
        ("a.yaml", "size:\n  - no\n  - large: [big, '1,000 ml']\n"),
        ("a.json", '{"size": {"no": [], "large": ["big", "1,000 ml"]}}'),
    ],
)
def test_lists_of_values(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    assert read_value_lists(tmp_path / name) == {"size": {"no": [], "large": ["big", "1,000 ml"]}}


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("a.csv", "slot,value\nsize,\n", "row 2: it needs a slot and a value"),
        ("a.csv", "small\nlarge\n", "no header names the column slot"),
        ("a.yaml", "- small\n", "must be like"),
        ("a.yaml", "a: &x [b]\nc: *x\n", "line 2 has a YAML alias"),
        ("a.yaml", "a: [b\n", "not valid YAML at line 2"),
    ],
)
def test_bad_lists(name, content, fault, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=fault):
        read_value_lists(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "slots", "frame"),
    [
        ("medium roast medium", {"size": "medium", "roast": "medium roast"}, "{roast} {size}"),
        ("a big one", {"size": "large"}, "a {size} one"),
        ("first uh class", {"cabin": "first class"}, "{cabin}"),
        ("the seven five seven", {"plane": 757}, "the {plane}"),
        ("play [play](song)", None, "play {song}"),
        ("[Bob](name)'s two [latte](drink)s", None, "{name} two {drink}"),
        ("jus d'[orange](fruit) le [3](day)e", None, "jus {fruit} le {day} e"),
        ("room one oh five", {"room": 105}, "room {room}"),
        ("two thousand twenty four", {"year": "2024"}, "{year}"),
        ("twelve fifty for two", {"price": "12.50", "count": 2.0}, "{price} for {count}"),
    ],
)
def test_where_a_value_was_said(text, slots, frame):
    text, marks = read_marks(text)
    tagged = locate(text, marks or parse_slots(slots), listed(size={"large": ["big"]}))
    assert " ".join(tagged.frame()) == frame


def test_a_number_is_the_same_however_it_is_said():
    forms = spoken_forms("flight 705", Normaliser())
    assert {"flight seven zero five", "flight seven hundred five"} < set(forms)
    assert {in_digits(each, "en") for each in [*forms, "flight seven oh five"]} == {"flight 705"}
    assert in_digits("seven", "ar") == "seven"


def test_what_a_recogniser_writes_for_a_value_is_learnt_unless_it_is_another():
    values = listed(day={"thirtieth": []}, city={"austin": [], "auston": []})
    said = locate(
        "austin may thirtieth", parse_slots({"city": "austin", "day": "thirtieth"}), values
    )
    assert projected(said, "may thirtieth") is None
    example = SlotExample("a", said).heard_as(["austin may thirtyth", "auston may thirtieth"])
    learnt = with_mishearings(values, [example])
    assert learnt.look_up("day", "thirtyth") == "thirtieth"
    assert learnt.look_up("city", "auston") == "auston"


def test_every_value_stands_in_every_place_and_the_examples_keep_their_weight():
    values = listed(city={f"town{a}{b}": [] for a in "abcde" for b in "abcde"})
    marked = ["to [townaa](city)", "from [townab](city) now"]
    sentences = expanded([locate(*read_marks(each), values) for each in marked], values)
    towns = values.by_slot["city"]
    assert sentences.keys() == {text.format(t) for text in ("to {}", "from {} now") for t in towns}
    assert sum(sentences.values()) == pytest.approx(2)
    lm = NgramLM.estimate(list(sentences), 3, list(sentences.values()))
    assert lm.score(["to townee"]) > lm.score(["now townee"])


def test_a_weight_counts_as_copies_do():
    weighted, copied = (
        NgramLM.estimate(["a b", "b"], 3, [3, 1]),
        NgramLM.estimate(["a b"] * 3 + ["b"]),
    )
    torch.testing.assert_close(weighted.state_dict(), copied.state_dict())


def test_the_crf_agrees_with_trying_every_tagging():
    torch.manual_seed(0)
    crf, emissions = CRF(slots=2), torch.randn(1, 4, 5)
    torch.nn.init.normal_(crf.transitions)
    is_word = torch.tensor([[True, True, True, False]])
    taggings = torch.tensor([[*tags, 0] for tags in itertools.product(range(5), repeat=3)])
    scores = crf.log_probability(emissions.expand(125, -1, -1), is_word.expand(125, -1), taggings)
    assert scores.exp().sum().item() == pytest.approx(1, abs=1e-5)
    assert crf.best_tags(emissions, is_word)[0].tolist() == taggings[scores.argmax()].tolist()
    assert scores[taggings[:, 0] == 2].exp().sum() == 0


def test_hypotheses_pool_their_support_for_a_value():
    readings = [Reading((Slot("size", each),), ()) for each in ("small", "large", "large")]
    assert best_supported(readings, [0.4, 0.25, 0.35]) == 2


@pytest.mark.parametrize(
    "loss", [ClassMCE(1.0, 1.0, "sum"), PairedMCE(1.0, 1.0), SummedLikelihood()]
)
def test_a_wrong_slot_costs_as_a_wrong_class_does(loss):
    scores = torch.tensor([[[0.0, -9], [-1, -9], [-torch.inf] * 2]] * 3, requires_grad=True)
    labels, errors = torch.zeros(3).long(), torch.tensor([[1, 0, 1], [2, 2, 2], [-1, -1, -1]])
    features = torch.zeros(3, 3, len(FEATURES))
    widened = ReadingRanker().with_wrong_slots_as_a_class(scores, labels, labels, features, errors)
    torch.testing.assert_close(widened[..., ::2].logsumexp((1, 2)), scores[..., 0].logsumexp(1))
    losses = loss(widened, labels)
    losses.sum().backward()
    assert losses[0] > 0.5 > 0.01 > losses[1:].max()
    assert scores.grad[0, 1, 0] < 0 < scores.grad[0, 0, 0]
    assert scores.grad.isfinite().all()


def test_words_that_only_the_lm_heard_count_against_a_request():
    order = NBestList.of_text("get me a latte")
    assert (
        made_up_by_the_lm(order)
        == made_up_by_the_lm(order._replace(greedy_text="getme a latte"))
        == 0
    )
    assert made_up_by_the_lm(order._replace(greedy_text="what is my balance")) > 0.7


def test_values_that_are_said_alike_are_found():
    assert list(listed(skill={"C": [], "C#": [], "-5": [], "5": []}).clashes()) == [
        ("skill", "C", "C#")
    ]
