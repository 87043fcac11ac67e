import csv
import gzip
import io
import json

import numpy as np
import openpyxl
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from suc_torch import Hypothesis, InputError, files
from suc_torch.data import emissions
from suc_torch.data.audio import Audio
from suc_torch.data.corpus import sample, split_off_dev
from suc_torch.data.labelled import read_labelled
from suc_torch.data.manifest import manifest_row, read_input
from suc_torch.data.utterance import Utterance
from tests.builders import TOKENS, emissions_of, tone, write_jsonl

CLEAN = 'label,text\n007,"pay, café"\nNA,null\n'


def read(tmp_path, content, name="calls.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labelled({"train": tmp_path / name}, **options)["train"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("a.txt", "label\ttext\n007\tpay, café\nNA\tnull".encode("utf-16")),
        ("a.csv", "sep=;\nLABEL;Text\n007;pay, café\n;\n\nNA;null\n"),
        ("a.csv", 'Calls in May,,\n\n Intent , Transcript ,Notes\n 007 , "pay, café",x\nNA,null\n'),
        ("a.csv", "Examples\n" + CLEAN),
        ("a.csv", CLEAN.replace("label,text", "Intent,Utterance")),
        ("a.json", '\n[{"label": "007", "text": "pay, café"},\n {"label": "NA", "text": "null"}]'),
        ("a.jsonl", '{"Label": "007", "text": "pay, café"}\n\n{"label": "NA", "text": "null"}'),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    rows = [(row.label, row.text) for row in read(tmp_path, content, name)]
    assert rows == [("007", "pay, café"), ("NA", "null")]


cells = st.text(
    st.characters(categories=["L", "N", "P", "Zs"]) | st.sampled_from('\n\t,;"'), min_size=1
)


@given(st.lists(cells.filter(str.strip), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_text_survives_csv(tmp_path_factory, texts, separator):
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows(
        [("text", "label"), *((t, "x") for t in texts)]
    )
    rows = read(tmp_path_factory.getbasetemp(), content.getvalue())
    assert [row.text for row in rows] == [text.strip() for text in texts]


def test_columns_can_be_named(tmp_path):
    columns = {"label": "Queue", "text": "Said"}
    (row,) = read(tmp_path, "said,queue,label\nhello,sales,ignored\n", columns=columns)
    assert (row.label, row.text) == ("sales", "hello")


def test_audio_fields(tmp_path):
    (tmp_path / "a.csv").write_text("audio;offset;duration;channel\nwav\\a.wav;0,5;2;1\n")
    assert read_input(tmp_path / "a.csv")[0].audio == Audio(tmp_path / "wav/a.wav", 0.5, 2.0, 1)


def test_nbest_round_trip(tmp_path):
    nbest = ["a", {"text": "", "score": -1, "am_score": "-2.5"}, {"text": "c", "confidence": 0.5}]
    (row,) = read(tmp_path, json.dumps({"label": 7, "nbest": nbest}), "a.jsonl")
    assert row.label == "7"
    assert row.nbest == [Hypothesis("a"), Hypothesis("", -1, -2.5), Hypothesis("c", confidence=0.5)]
    assert read(tmp_path, json.dumps(manifest_row(row)), "a.jsonl") == [row]


def test_emissions_from_npy_and_npz(tmp_path):
    (tmp_path / "tokens.txt").write_text("\r\n".join([*TOKENS, "", "  "]))
    np.save(tmp_path / "one.npy", emissions_of("hello"))
    np.savez(tmp_path / "all.npz", b=emissions_of("good day").astype(np.float16))
    rows = read(tmp_path, "id,emissions,label\na,one.npy,x\nb,all.npz,x\n")
    assert [row.emissions.greedy_text() for row in rows] == ["hello", "good day"]
    with pytest.raises(InputError, match=r"row 2: .*all.npz: it has no array named 'c'"):
        read(tmp_path, "id,emissions,label\nc,all.npz,x\n")


def test_a_folder_of_classes(tmp_path):
    for name in ("yes/a.wav", "no/deep/b.FLAC", "no/._b.wav"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, tone(), 16_000)
    rows = read_labelled({"train": tmp_path})["train"]
    assert [(row.id, row.label) for row in rows] == [("no/deep/b.FLAC", "no"), ("yes/a.wav", "yes")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no header"),
        ("a.csv", "label,text\n", "it has no rows"),
        ("a.csv", "text\nhello\n", "no row has a label"),
        ("a.csv", "label,text\na,b\n\n,hello\n", "row 4: it has no label"),
        ("a.csv", "label,text\na,\n", "row 2: it has none of audio"),
        ("a.csv", "label,text\na,yes, please\n", "row 2: more cells than the header"),
        ("a.csv", 'label,text\na,"yes\nb,no\n', "row 2 cannot be read"),
        ("a.csv", "intent,category,text\na,b,c\n", "'intent' and 'category' could both be"),
        ("a.csv", "label,text\na,café\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("a.csv", "label,audio\na,gone.wav\n", "row 2: .*gone.wav: no such file"),
        ("a.csv", "label,audio\na,a.csv\n", "row 2: .*cannot be read as audio"),
        ("a.csv", "label,audio,offset\na,a.wav,-1\n", "row 2: offset must be at least 0"),
        ("a.csv", "label;audio;offset\na;a.wav;1,234\n", "row 2: offset '1,234' is ambiguous"),
        ("a.csv", "label,emissions\na,a.npy\n", "row 2: .*tokens.txt: No such file"),
        ("a.csv", "id,label,text\n7,a,b\n7,a,c\n", "row 3: row 2 has the same id, 7"),
        ("a.json", '[\n{"text": "b"},\n7 7]', "not valid JSON at line 3"),
        ("a.csv", "Said,Intent\na,b\nc,d\n", "only 'Said', 'Intent'; .*data.columns.text="),
        ("a.xlsx", "PK", "cannot be read as a spreadsheet"),
        ("a.jsonl", '{"label": "a", "text": "b"}\n{"label"', "row 2: not valid JSON"),
        ("a.jsonl", '{"label": ["a"], "text": "b"}', "row 1: label must be text"),
        ("a.jsonl", '{"label": "a", "nbest": "b"}', "row 1: nbest must be a list"),
        ("a.jsonl", '{"nbest": [{"text": "b", "score": NaN}]}', "hypothesis 1: score must be a"),
        ("a.jsonl", json.dumps({"nbest": ["a"] * 1001}), "row 1: .*the limit is 1,000"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_fault_is_one_line_with_its_place(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}") as caught:
        read(tmp_path, content, name)
    assert "\n" not in str(caught.value)


def test_all_faults_come_at_once(tmp_path):
    train = write_jsonl(tmp_path / "a.jsonl", [{"label": "a"}, {"label": "a", "audio": "x.wav"}])
    with pytest.raises(InputError) as caught:
        read_labelled({"train": train, "test": tmp_path / "gone.csv"})
    assert len(str(caught.value).splitlines()) == 3


def utterances(count, speakers):
    return [Utterance(str(i), f"c{i % 3}", speaker=f"s{i % speakers}") for i in range(count)]


def test_the_dev_set_keeps_speakers_apart():
    train, dev = split_off_dev(utterances(200, speakers=20), seed=0)
    assert (len(train), len(dev)) == (170, 30)
    assert not {row.speaker for row in train} & {row.speaker for row in dev}


@pytest.mark.parametrize("seed", range(10))
def test_a_class_with_one_row_stays_in_training(seed):
    rare = Utterance("rare", "rare", speaker="s0")
    train, dev = split_off_dev([*utterances(20, speakers=2), rare], seed)
    assert rare in train
    assert len(dev) == 3


def test_a_larger_limit_keeps_the_same_rows():
    rows = utterances(100, speakers=1)
    assert len(sample(rows, 10)) == 10
    assert set(sample(rows, 10)) < set(sample(rows, 30))


def test_a_line_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 7)
    assert [row.text for row in read(tmp_path, CLEAN.replace("\n", "\r\n"))] == [
        "pay, café",
        "null",
    ]
    monkeypatch.setattr(files, "MAX_LINE_LENGTH", 30)
    with pytest.raises(InputError, match="line 4: over 30 characters"):
        read(tmp_path, CLEAN + "x" * 100)


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_a_workbook_reads_like_a_clean_file(tmp_path):
    calls = [["Calls in May"], [], [None, "Intent", "Transcript"], [None, "007", "pay, café"], []]
    calls += [[None, 7, 911], [None, "NA"]]
    path = write_workbook(
        tmp_path / "a.xlsx", classes=[["Label", "Example"], ["007", "x"]], calls=calls
    )
    *rows, bad = read_input(path)
    assert [(row.label, row.text) for row in rows] == [("007", "pay, café"), ("7", "911")]
    assert "row 7: it has none of" in str(bad.error)


def test_two_sheets_of_calls_are_ambiguous(tmp_path):
    calls = [["label", "text"], ["a", "b"]]
    with pytest.raises(InputError, match="'may' and 'june' could both be"):
        read_input(write_workbook(tmp_path / "a.xlsx", may=calls, june=calls))


def test_utterance_is_the_text_only_where_nothing_else_is(tmp_path):
    (tmp_path / "a.csv").write_text("utterance,audio\nu1,a.wav\n")
    assert read_input(tmp_path / "a.csv")[0].text is None


@pytest.mark.parametrize(
    ("column", "cell", "field"),
    [
        ("hyps", ["yes", "yeah"], "nbest"),
        ("asr_list", "['yes', 'yeah']", "nbest"),
        ("Heard", [{"text": "play my bill"}], "nbest"),
        ("Heard", '["play my bill"]', "nbest"),
        ("Call", "wav/1.WAV", "audio"),
    ],
)
def test_speech_under_an_unknown_name_is_not_passed_over(tmp_path, column, cell, field):
    content = json.dumps({"label": "a", "text": "pay my bill", column: cell})
    with pytest.raises(InputError, match=f"'{column}' .* data.columns.{field}={column}"):
        read(tmp_path, content, "a.jsonl")
    assert read(tmp_path, content, "a.jsonl", columns={field: None})[0].source is None


@pytest.mark.parametrize("cell", [["pay", "my", "bill"], [{"text": "my"}], [0.5, 1], "[sic] note"])
def test_other_lists_are_extra_columns(tmp_path, cell):
    content = json.dumps({"label": "a", "text": "pay my bill", "extra": cell})
    assert read(tmp_path, content, "a.jsonl")[0].text == "pay my bill"


def test_control_characters_are_shown_escaped(tmp_path):
    rows = [{"label": "a", "audio": name} for name in ("\x1b[2J.wav", "b\nerror: c.wav")]
    with pytest.raises(InputError) as caught:
        read_labelled({"train": write_jsonl(tmp_path / "a.jsonl", rows)})
    first, second = str(caught.value).splitlines()
    assert first.endswith(r"\x1b[2J.wav: no such file")
    assert second.endswith(r"b\nerror: c.wav: no such file")


def test_folder_layouts(tmp_path):
    for name in ("set/train/pay/a.wav", "set/test/pay/b.wav", "elsewhere/c.wav"):
        (tmp_path / name).parent.mkdir(parents=True)
        soundfile.write(tmp_path / name, tone(), 16_000)
    with pytest.raises(InputError, match="its sub-folders are splits"):
        read_labelled({"train": tmp_path / "set"})
    (tmp_path / "set/train/play").symlink_to(tmp_path / "elsewhere")
    assert [row.label for row in read_input(tmp_path / "set/train")] == ["pay", "play"]
    (tmp_path / "set/metadata.csv").write_text("file_name,label\ntrain/pay/a.wav,bills\n")
    assert [row.label for row in read_input(tmp_path / "set")] == ["bills"]


def test_a_default_channel_and_an_ignored_column(tmp_path):
    (tmp_path / "a.csv").write_text("audio,channel\na.wav,0\nb.wav,\n")
    assert [row.audio.channel for row in read_input(tmp_path / "a.csv", channel=1)] == [0, 1]
    (tmp_path / "a.csv").write_text("audio,channel\na.wav,phone\n")
    assert read_input(tmp_path / "a.csv", {"channel": None})[0].audio.channel is None


def test_nan_is_an_empty_cell(tmp_path):
    (row,) = read(tmp_path, '{"label": "NaN", "text": NaN, "nbest": []}', "a.jsonl")
    assert (row.label, row.text) == ("NaN", None)


def test_emissions_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(emissions, "MAX_BYTES", 500)
    (tmp_path / "tokens.txt").write_text("\n".join(TOKENS))
    np.savez_compressed(tmp_path / "all.npz", a=emissions_of("hello"))
    with pytest.raises(InputError, match="may take"):
        read(tmp_path, "id,emissions,label\na,all.npz,x\n")
