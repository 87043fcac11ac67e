"""The exports of Dialogflow, Lex and Rasa. Each describes the same small agent."""

import json
import zipfile

import pytest

import suc_torch
from suc_torch import InputError
from suc_torch.data.converters.agents import export
from suc_torch.data.converters.agents.reading import agent_or_path, read_agent
from suc_torch.data.value_lists import read_value_lists
from tests.builders import read_jsonl

SIZES = {"small": [], "large": ["big"]}
RASA = """version: "3.1"
nlu:
- intent: order
  examples: |
    - a [big](size) tea
    - one [small]{"entity": "size"} coffee
- intent: hello
  examples:
  - text: hi
- synonym: large
  examples: |
    - big
- regex: code
  examples: |
    - \\d{4}
"""


def phrase(*parts):
    keys = ("text", "alias", "meta")
    return {"data": [dict(zip(keys, part.split("|"), strict=False)) for part in parts]}


def dialogflow():
    parameters = [{"name": "size", "dataType": "@cup"}]
    return {
        "agent.json": {"language": "en"},
        "entities/cup.json": {"name": "cup"},
        "entities/cup_entries_en.json": [
            {"value": v, "synonyms": [v, *s]} for v, s in SIZES.items()
        ],
        "intents/order.json": {"name": "order", "responses": [{"parameters": parameters}]},
        "intents/order_usersays_en.json": [
            phrase("a ", "big|size|@cup", " tea"),
            phrase("tea at ", "noon|time|@sys.time", " please|x|@sys.ignore"),
        ],
        "intents/order_usersays_de.json": [phrase("ein Tee")],
        "intents/hello.json": {"name": "hello"},
        "intents/hello_usersays_en.json": [phrase("hi")],
        "intents/old.json": {"name": "old", "priority": -1},
        "intents/old_usersays_en.json": [phrase("gone")],
        "intents/no.json": {"name": "Fallback", "fallbackIntent": True},
        "intents/no_usersays_en.json": [phrase("sing a song")],
    }


TEMPLATES = ["a {size} tea", "tea at {time}"]
SLOT_TYPES = {"size": "cup", "time": "AMAZON.Time"}


def lex_v1():
    slots = [{"name": name, "slotType": kind} for name, kind in SLOT_TYPES.items()]
    values = [{"value": value, "synonyms": synonyms} for value, synonyms in SIZES.items()]
    intents = [
        {"name": "order", "sampleUtterances": TEMPLATES, "slots": slots},
        {"name": "hello", "sampleUtterances": ["hi"]},
    ]
    bot = {"intents": intents, "slotTypes": [{"name": "cup", "enumerationValues": values}]}
    return {"cafe_Export.json": {"metadata": {"importType": "LEX"}, "resource": bot}}


def lex_v2():
    values = [
        {
            "sampleValue": {"value": value},
            "synonyms": [{"value": each} for each in synonyms] or None,
        }
        for value, synonyms in SIZES.items()
    ]
    files = {"SlotTypes/cup/SlotType.json": {"name": "cup", "slotTypeValues": values}}
    for name, templates in {"order": TEMPLATES, "hello": ["hi"]}.items():
        samples = [{"utterance": each} for each in templates]
        files[f"Intents/{name}/Intent.json"] = {"name": name, "sampleUtterances": samples}
    for name, kind in SLOT_TYPES.items():
        files[f"Intents/order/Slots/{name}/Slot.json"] = {"name": name, "slotTypeName": kind}
    return {f"cafe/BotLocales/en_US/{name}": content for name, content in files.items()}


def rasa():
    return {"data/nlu.yml": RASA, "config.yml": "language: en"}


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.mark.parametrize(
    ("files", "skipped"),
    [(dialogflow, "@sys.time"), (lex_v1, "AMAZON.Time"), (lex_v2, "AMAZON.Time"), (rasa, "code")],
)
def test_an_archive_and_its_folder_give_the_agent(files, skipped, tmp_path):
    agent = agent_or_path(zipped(tmp_path / "a.ZIP", files()), "en")
    assert {value: set(each) for value, each in agent.values["size"].items()} == {
        "small": set(),
        "large": {"big"},
    }
    first = next(each for each in agent.examples if each.slots)
    assert (first.label, first.slots[0].name, first.slots[0].start) == ("order", "size", 2)
    assert ("hi", "hello", ()) in [(each.text, each.label, each.slots) for each in agent.examples]
    assert skipped in " ".join(agent.notes())
    assert [each.name for each in tmp_path.iterdir()] == ["a.ZIP"]

    zipfile.ZipFile(tmp_path / "a.ZIP").extractall(tmp_path / "folder")
    unpacked = agent_or_path(tmp_path / "folder", "en")
    assert [each.slots for each in unpacked.examples] == [each.slots for each in agent.examples]


def test_dialogflows_fallback_languages_and_switches(tmp_path):
    wrapped = {f"agent/{name}": each for name, each in dialogflow().items()}
    path = zipped(tmp_path / "a.zip", wrapped | {"__MACOSX/agent/intents/._hello.json": "\0"})
    agent = read_agent(path, "en")
    assert {each.label for each in agent.examples} == {"order", "hello", "out_of_scope"}
    assert {slot.name for each in agent.examples for slot in each.slots} == {"size", "time"}
    assert {"skipped other languages: de", "skipped intents that are switched off: old"} < set(
        agent.notes()
    )
    assert [each.text for each in read_agent(path, "de").examples] == ["ein Tee"]
    with pytest.raises(InputError, match="it is in de, en; choose with language="):
        read_agent(path, "fr")


def test_an_export_trains_as_its_conversion_does(suc, train, tmp_path):
    (source := tmp_path / "nlu.yml").write_text(RASA)
    values = f"values={tmp_path}/values.json"
    (tmp_path / "a.jsonl").write_text(suc("convert", "format=rasa", f"input={source}", values))
    assert read_value_lists(tmp_path / "values.json") == {"size": SIZES}
    assert read_jsonl((tmp_path / "a.jsonl").read_text())[0]["text"] == "a big tea"
    with pytest.raises(SystemExit, match="exists"):
        suc("convert", "format=rasa", f"input={source}", values)
    train(f"data.train={source}", name="direct")
    train(f"data.train={tmp_path}/a.jsonl", f"data.{values}", name="converted")
    direct, converted = (
        suc_torch.load(tmp_path / n).predict(text="a big tea") for n in ("direct", "converted")
    )
    assert direct == converted
    assert direct.slots == [{"name": "size", "value": "large", "text": "big"}]


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"photo.json": {}}, "holds no examples"),
        (
            dialogflow() | {"intents/hello.json": "{"},
            r"intents/hello\.json: it is not as an export",
        ),
        (dialogflow() | {"intents/hello_usersays_en.json": [{}]}, "it lacks 'data'"),
        ({"nlu.yml": "nlu: [7]"}, "holds no examples"),
        ({"big.json": " " * 2**21}, "1 MiB at most"),
    ],
)
def test_a_bad_export_is_named(files, fault, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match=fault):
        read_agent(zipped(tmp_path / "a.zip", files), "en")


def test_a_bad_archive_is_named(tmp_path):
    (tmp_path / "cut.zip").write_bytes(zipped(tmp_path / "a.zip", rasa()).read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot be unzipped"):
        read_agent(tmp_path / "cut.zip", "en")
    with pytest.raises(InputError, match="zip it again"):
        read_agent(zipped(tmp_path / "a.zip", rasa(), zipfile.ZIP_BZIP2), "en")


def test_only_a_rasa_projects_training_data_is_read(tmp_path):
    marks = '- [NYC]{"entity": "city", "value": "New York"}\n    - to [NYC](city)\n    stray'
    files = {
        "data/nlu/fly.yml": f"nlu:\n- intent: fly\n  examples: |\n    {marks}\n",
        "tests/test_nlu.yml": RASA,
        "compose.yml": "- &a b\n- *a\n",
    }
    zipfile.ZipFile(zipped(tmp_path / "a.zip", files)).extractall(tmp_path / "project")
    agent = agent_or_path(tmp_path / "project", "en")
    assert ({each.label for each in agent.examples}, agent.values) == (
        {"fly"},
        {"city": {"New York": ["NYC"]}},
    )
    assert [note.rpartition(": ")[2] for note in agent.notes()] == ["tests/test_nlu.yml", "stray"]


def test_the_users_values_fill_a_built_in_type_of_lex(tmp_path):
    agent = read_agent(zipped(tmp_path / "a.zip", lex_v1()), "en", {"time": {"noon": []}})
    assert "tea at noon" in [each.text for each in agent.examples]
    assert not agent.notes()
