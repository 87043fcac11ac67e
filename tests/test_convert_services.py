import json

import pytest

from suc_torch import InputError
from suc_torch.data.converters.services.reading import SERVICES, read_service


@pytest.fixture
def read(tmp_path):
    """Write a response, or a list of messages as JSON Lines, and read its utterances."""

    def run(service, messages, channel=None):
        messages = messages if isinstance(messages, list) else [messages]
        (tmp_path / "call.json").write_text("\n".join(map(json.dumps, messages)))
        utterances = read_service(service, tmp_path / "call.json", channel)
        return {each.id: [hypothesis.text for hypothesis in each.nbest] for each in utterances}

    return run


def guesses(*texts, **more):
    return {"alternatives": [{"transcript": text} for text in texts], **more}


def google(*texts, **more):
    return {"results": [guesses(*texts, **more)]}


def google_batch(file):
    return {"results": {"gs://calls/call.wav": file}, "totalBilledDuration": "2s"}


def operation(response):
    return {"name": "7", "done": True, "response": {"@type": "RecognizeResponse"} | response}


def azure(status, **more):
    return {"RecognitionStatus": status, "Offset": 0, "Duration": 0, **more}


def azure_fast(*texts):
    totals = [{"channel": number, "text": text} for number, text in enumerate(texts)]
    return {"combinedPhrases": totals, "phrases": [each for each in totals if each["text"]]}


def timed(text, start):
    """A word for each second."""
    return [
        {"content": word, "start_time": f"{start + n}.0", "end_time": f"{start + n}.9"}
        for n, word in enumerate(text.split())
    ]


def amazon_channel(number, text, start):
    items = [
        {"alternatives": [{"content": word.pop("content")}]} | word for word in timed(text, start)
    ]
    return {"channel_label": f"ch_{number}", "items": items}


def amazon_segment(start, *texts):
    alternatives = [{"transcript": text, "items": timed(text, start)} for text in texts]
    return {"start_time": str(start), "end_time": str(start + 2), "alternatives": alternatives}


def amazon_channels(channels, segments=()):
    return {"results": {"channel_labels": {"channels": channels}, "segments": segments}}


def amazon_event(text, partial, **more):
    result = {"Alternatives": [{"Transcript": text}], "IsPartial": partial, **more}
    return {"Transcript": {"Results": [result]}}


def amazon_job(status, kind="TranscriptionJob", **more):
    return {kind: {f"{kind}Status": status, **more}}


def analytics(*turns):
    transcript = [{"ParticipantRole": role, "Content": text} for role, text in turns]
    return {"JobStatus": "COMPLETED", "Channel": "VOICE", "Transcript": transcript}


def live_turn(role, text, partial=False):
    return {"UtteranceEvent": {"ParticipantRole": role, "Transcript": text, "IsPartial": partial}}


def deepgram(text, final, channel=0):
    fields = {"channel": guesses(text), "is_final": final, "channel_index": [channel, 2]}
    return {"type": "Results"} | fields


def flux(event, turn, text):
    return {"type": "TurnInfo", "event": event, "turn_index": turn, "transcript": text}


BILLED = {"metadata": {"totalBilledDuration": "2s", "requestId": "0a-1b"}}
PYTHON_DEFAULTS = {"speech_event_type": 0, "request_id": "0", "error": {"code": 0, "message": ""}}
WHISPER_PHRASE = {"recognitionStatus": "Success", "nBest": [{"lexical": "", "display": "pay bill"}]}
DEEPGRAM_METADATA = {"request_id": "0a-1b", "transaction_key": "deprecated", "channels": 1}

PAY_BILL = {
    "google": [
        google("pay bill") | BILLED,
        operation(google("pay bill")),
        operation(google_batch({"inlineResult": {"transcript": google("pay bill")}})),
        google_batch({"transcript": google("pay bill"), "uri": "", "error": None}),
        # With diarisation, from the Python client.
        {"results": [guesses("pay bill", channel_tag=0), guesses("", channel_tag=0)]},
        [
            {"speechEventType": "SPEECH_ACTIVITY_BEGIN"},
            google("play"),
            {"results": [guesses("pay", isFinal=True), guesses(" bell", stability=0.1)]},
            google(" bill", isFinal=True),
            BILLED,
        ],
        [
            google("play", is_final=False, stability=0.0) | PYTHON_DEFAULTS,
            google("pay bill", is_final=True, stability=0.0) | PYTHON_DEFAULTS,
            PYTHON_DEFAULTS | {"results": [], "speech_event_type": 3},
        ],
    ],
    "azure": [
        [azure("Success", DisplayText="pay bill"), azure("EndOfDictation")],
        {"recognizedPhrases": [WHISPER_PHRASE]},
        {"combinedPhrases": [{"text": "pay bill"}], "phrases": [{"text": "pay"}, {"text": "bill"}]},
        azure_fast("", "pay bill"),
    ],
    "amazon": [
        {"status": "COMPLETED", "results": {"transcripts": [{"transcript": "pay bill"}]}},
        analytics(("CUSTOMER", "pay"), ("AGENT", "yes"), ("CUSTOMER", "bill")),
        [amazon_event("play", True), amazon_event("pay", False), amazon_event("bill", False)],
        {"TranscriptEvent": amazon_event("pay bill", False)},
        [
            live_turn("AGENT", "hello"),
            live_turn("CUSTOMER", "play", partial=True),
            live_turn("CUSTOMER", "pay bill"),
            {"CategoryEvent": {"MatchedCategories": ["billing"]}},
        ],
    ],
    "deepgram": [
        {"metadata": DEEPGRAM_METADATA, "results": {"channels": [guesses("pay bill")]}},
        [
            {"type": "SpeechStarted", "channel": [0]},
            deepgram("play", False),
            deepgram("pay bill", True),
            {"type": "UtteranceEnd", "channel": [0]},
        ],
        [
            {"type": "Connected"},
            flux("EagerEndOfTurn", 0, "play"),
            flux("EndOfTurn", 0, "pay"),
            flux("EndOfTurn", 1, "bill"),
            flux("Update", 2, ""),
        ],
        [flux("StartOfTurn", 0, "pay"), flux("Update", 0, "pay bill")],
    ],
}

SILENT = {
    "google": [
        {},
        BILLED,
        {"totalBilledTime": "2s", "requestId": "81"},
        {"requestId": "81"},
        PYTHON_DEFAULTS | {"results": []},
        {"results": [{"alternatives": [{}], "resultEndTime": "2s"}, {"languageCode": "en-us"}]},
        operation({}),
        google_batch({"inlineResult": {"transcript": {}}}),
        [{"speechEventType": "END_OF_SINGLE_UTTERANCE"}, {"totalBilledTime": "2s"}],
        {"speechEventType": "SPEECH_ACTIVITY_TIMEOUT"},
        [google("uh", stability=0.1), google("", isFinal=True)],
    ],
    "azure": [
        *map(azure, ["NoMatch", "InitialSilenceTimeout", "BabbleTimeout", "EndOfDictation"]),
        azure("Success", DisplayText=""),
        {"recognizedPhrases": [], "combinedRecognizedPhrases": []},
        azure_fast(""),
    ],
    "amazon": [
        {"results": {"transcripts": [{"transcript": ""}], "items": [], "segments": []}},
        analytics(),
        analytics(("AGENT", "hello")),
        {"Transcript": {"Results": []}},
    ],
    "deepgram": [
        {"results": {"channels": [guesses("")]}},
        deepgram("", True),
        flux("Update", 0, ""),
    ],
}

REFUSED = {
    "google": [
        ({"name": "7"}, "has not finished"),
        ({"name": "7", "done": False, "metadata": {"progress_percent": 5}}, "has not finished"),
        ({"name": "7", "done": True}, "no 'response'"),
        ({"name": "7", "done": True, "error": {"code": 3, "message": "Bad"}}, "failed: 'Bad'"),
        ([google("pay", isFinal=True), {"error": {"code": 11}}], "failed: '11'"),
        (google_batch({"error": {"message": "Gone"}}), "call.wav': the service failed: 'Gone'"),
        (google_batch({"uri": "gs://out/a.json"}), "download and convert 'gs://out/a.json'"),
        (google_batch({"cloudStorageResult": {"uri": "gs://out/a.json"}}), "gs://out/a.json"),
        (operation({"outputConfig": {"gcsUri": "gs://out/a.json"}}), "gs://out/a.json"),
        (google_batch({}), "no 'transcript'"),
        (google("pay", stability=0.5), "no final result"),
        ([google("pay"), google("pay bill"), BILLED], "no final result"),
        ({"speechEventType": "SPEECH_ACTIVITY_BEGIN"} | BILLED, "no final result"),
        ({"results": [{"text": "pay"}]}, "no 'alternatives'"),
        ({"results": [{"alternatives": [{"text": "pay"}]}]}, "no 'transcript'"),
    ],
    "azure": [
        *[(azure(each), f"failed: '{each}'") for each in ("Error", "TooManyRequests", "Forbidden")],
        (azure("Success"), "not azure's output"),
        ({"recognizedPhrases": [WHISPER_PHRASE | {"recognitionStatus": "Failure"}]}, "failed"),
        ({"error": {"code": "401", "message": "Denied"}}, "failed: 'Denied'"),
        ({"code": "InvalidRequest", "message": "Bad audio"}, "failed: 'Bad audio'"),
        ({"self": "job", "status": "Running"}, "has not finished"),
        ({"self": "job", "status": "Failed", "properties": {"error": {"message": "No"}}}, "'No'"),
        ({"self": "job", "status": "Succeeded", "links": {"files": "job/files"}}, "job/files"),
    ],
    "amazon": [
        (amazon_job("FAILED", FailureReason="Bad audio"), "failed: 'Bad audio'"),
        (amazon_job("IN_PROGRESS", "CallAnalyticsJob"), "has not finished"),
        (
            amazon_job("COMPLETED", Transcript={"TranscriptFileUri": "s3://out/a.json?key=secret"}),
            "download and convert 's3://out/a.json'$",
        ),
        ({"status": "FAILED", "results": {"transcripts": [{"transcript": ""}]}}, "failed"),
        (analytics() | {"JobStatus": "FAILED"}, "failed"),
        (analytics(("BOT", "hello")), "neither AGENT nor CUSTOMER"),
        ({"__type": "BadRequestException", "Message": "No job"}, "failed: 'No job'"),
        ([amazon_event("pay", False), {"ConflictException": {"Message": "Twice"}}], "'Twice'"),
        ([amazon_event("pay", True), {"Transcript": {"Results": []}}], "no final result"),
        ([live_turn("CUSTOMER", "pay", True), live_turn("AGENT", "yes")], "no final result"),
        ({"results": {"transcripts": []}}, "no final result"),
    ],
    "deepgram": [
        ({"err_code": "INVALID_AUTH", "err_msg": "Denied", "request_id": "0a"}, "failed: 'Denied'"),
        ({"category": "INVALID_JSON", "message": "Bad JSON"}, "failed: 'Bad JSON'"),
        ([deepgram("pay", True), {"type": "Error", "description": "Lost"}], "failed: 'Lost'"),
        ({"type": "Metadata"} | DEEPGRAM_METADATA, "no final result"),
        ({"type": "Connected"}, "no final result"),
        ({"metadata": DEEPGRAM_METADATA}, "no 'results'"),
        ({"request_id": "0a-1b"}, "no 'results'"),
        (deepgram("pay", []), "is_final must be true or false"),
        (deepgram("", False), "no final result"),
        ([deepgram("", True), deepgram("pay", False)], "no final result"),
        ([deepgram("pay", True), {"type": "Novelty"}], "unknown type 'Novelty'"),
    ],
}


def cases(table):
    return [(service, case) for service, listed in table.items() for case in listed]


@pytest.mark.parametrize(("service", "messages"), cases(PAY_BILL))
def test_each_kind_of_response(read, caplog, service, messages):
    assert read(service, messages) == {"call": ["pay bill"]}
    assert not caplog.text


@pytest.mark.parametrize(("service", "messages"), cases(SILENT))
def test_silence_is_an_empty_list(read, service, messages):
    assert read(service, messages) == {"call": []}


@pytest.mark.parametrize(("service", "case"), cases(REFUSED))
def test_what_holds_no_result_is_an_error(read, service, case):
    messages, reason = case
    with pytest.raises(InputError, match=f"call.json: .*{reason}"):
        read(service, messages)


@pytest.mark.parametrize(
    ("maker", "service"), [(a, b) for a in SERVICES for b in SERVICES if a != b]
)
def test_another_services_file_is_an_error(read, maker, service):
    for messages in PAY_BILL[maker] + SILENT[maker] + [each for each, _ in REFUSED[maker]]:
        with pytest.raises(InputError):
            read(service, messages)


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize(
    "value", [[], None, 7, "", [[]], {"text": "pay"}, {"results": {}}, {"results": ""}]
)
def test_other_json_is_an_error(read, service, value):
    with pytest.raises(InputError, match=r"call\.json: (this is not|it holds no final result)"):
        read(service, [value])


def test_a_services_complaint_stays_on_one_harmless_line(read):
    with pytest.raises(InputError) as caught:
        read("google", {"error": {"message": "two\nlines\x1b[2J" + "!" * 5000}})
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 500


def test_words_that_never_became_final_are_left_out_with_a_warning(read, caplog):
    assert read("deepgram", [deepgram("pay", True), deepgram("bi", False)]) == {"call": ["pay"]}
    assert "call.json: the stream's last words are not final" in caplog.text


def test_each_recording_of_a_batch_is_an_utterance(read):
    said = {"gs://b/Call_1.wav": "pay", "gs://b/x/2.wav": "bill", "gs://b/y/2.wav": "agent"}
    results = {uri: {"inline_result": {"transcript": google(text)}} for uri, text in said.items()}
    assert read("google", {"results": results}) == {
        "Call_1": ["pay"],
        "gs://b/x/2.wav": ["bill"],
        "gs://b/y/2.wav": ["agent"],
    }


def test_two_results_for_one_id_are_an_error(tmp_path):
    for name in ("a.json", "a.jsonl"):
        (tmp_path / name).write_text(json.dumps(google("pay")))
    with pytest.raises(InputError, match="two results for 'a'"):
        read_service("google", tmp_path, None)


@pytest.mark.parametrize(
    ("service", "messages"),
    [
        ("google", {"results": [guesses("hello", channelTag=1), guesses("pay", channelTag=2)]}),
        ("azure", azure_fast("hello", "pay")),
        ("amazon", amazon_channels([amazon_channel(1, "pay", 2), amazon_channel(0, "hello", 0)])),
        ("amazon", [amazon_event("hello", False), amazon_event("pay", False, ChannelId="ch_1")]),
        ("deepgram", [deepgram("hello", True), deepgram("pay", True, channel=1)]),
    ],
)
def test_channels(read, service, messages):
    assert [read(service, messages, channel)["call"] for channel in (0, 1)] == [["hello"], ["pay"]]
    with pytest.raises(InputError, match="several channels"):
        read(service, messages)


@pytest.mark.parametrize(
    ("service", "messages"),
    [
        ("google", BILLED),
        ("google", {"results": [guesses("hello"), {"alternatives": [{}], "channelTag": 2}]}),
        ("azure", azure_fast("hello", "")),
        ("amazon", amazon_channels([amazon_channel(0, "hello", 0), amazon_channel(1, "", 0)])),
    ],
)
def test_a_silent_caller_on_the_last_channel(read, service, messages):
    assert read(service, messages, channel=1) == {"call": []}


@pytest.mark.parametrize("channel", [0, 1])
def test_call_analytics_gives_the_customer_whatever_the_channel(read, channel):
    call = analytics(("AGENT", "hello"), ("CUSTOMER", "pay"))
    assert read("amazon", call, channel) == {"call": ["pay"]}


@pytest.mark.parametrize("callers_start", [5, 0], ids=["in turn", "at once"])
def test_amazon_alternatives_go_to_their_channel(read, callers_start):
    call = amazon_channels(
        [amazon_channel(0, "hello", 0), amazon_channel(1, "pay bill", callers_start)],
        [amazon_segment(0, "hello", "yellow"), amazon_segment(callers_start, "pay bill", "play")],
    )
    assert read("amazon", call, channel=0) == {"call": ["hello", "yellow"]}
    assert read("amazon", call, channel=1) == {"call": ["pay bill", "play"]}


@pytest.mark.parametrize(("agents_start", "texts"), [(0, ["pay", "play"]), (5, ["pay"])])
def test_an_amazon_segment_without_items_is_placed_by_its_span(read, agents_start, texts):
    channels = [amazon_channel(0, "hello", agents_start), amazon_channel(1, "pay", 5)]
    segment = guesses("pay", "play", start_time="5", end_time="6")
    assert read("amazon", amazon_channels(channels, [segment]), channel=1) == {"call": texts}


def test_an_amazon_segment_that_mixes_channels_gives_way_to_their_own_words(read):
    channels = [amazon_channel(0, "hello", 0), amazon_channel(1, "pay", 1)]
    channels[1]["items"].append({"type": "punctuation", "alternatives": [{"content": "."}]})
    call = amazon_channels(channels, [amazon_segment(0, "hello pay", "hello play")])
    assert read("amazon", call, channel=1) == {"call": ["pay."]}
