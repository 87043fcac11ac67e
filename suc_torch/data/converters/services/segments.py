"""What the services' messages have in common."""

from typing import Any, NamedTuple

from suc_torch.data.fields import parse_nbest
from suc_torch.data.utterance import NBest
from suc_torch.errors import InputError

# A JSON object. Field names are in lower case, without underscores, and nulls are left out.
Message = dict[str, Any]


class Segment(NamedTuple):
    """A stretch of a recording, and the alternatives for its words.

    Attributes:
        channel: From 0. None if the segment is the caller's whichever channel is asked for.
        final: False for a stream's interim guess, which a later segment replaces.
        recording: Its URI, in a response that can hold several.
    """

    channel: int | None
    nbest: NBest
    final: bool = True
    recording: str = ""

    @property
    def has_words(self) -> bool:
        return any(each.text for each in self.nbest)


# Only for where the service itself says that nothing was said.
SILENCE = Segment(None, [])


def hypotheses(alternatives: list[Message], text_field: str) -> NBest:
    # A confidence of 0 means that it is not set.
    return parse_nbest(
        [
            {"text": each[text_field].strip(), "confidence": each.get("confidence") or None}
            for each in alternatives
        ]
    )


def alternatives_of(message: Message) -> NBest:
    return hypotheses(objects(message, "alternatives"), "transcript")


def objects(message: Message, field: str) -> list[Message]:
    """A list of objects. Anything else that is empty would otherwise pass for silence."""
    value = message[field]
    if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise ValueError(f"{field!r} is not a list of objects")
    return value


def quoted(value: object) -> str:
    """A service's own words, short enough for one line and safe for a terminal."""
    return repr(str(value)[:200])


def failure(reason: object) -> InputError:
    return InputError(f"the service failed: {quoted(reason)}")


def unfinished() -> InputError:
    return InputError("the job has not finished; fetch its result again when it has")


def stored_elsewhere(uri: str) -> InputError:
    # The query of a signed link is long, and secret.
    place = quoted(uri.partition("?")[0])
    return InputError(f"this only says where the transcript is; download and convert {place}")
