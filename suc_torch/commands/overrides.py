"""Putting what the user typed into Hydra's grammar."""

import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

# Their values are text, whatever Hydra's grammar would make of `call (1).wav` or `007`.
TEXT_KEYS = (
    "acoustic_model",
    "cache_dir",
    "classifier.pretrained",
    "data.audio_root",
    "data.dev",
    "data.test",
    "data.train",
    "data.values",
    "data_root",
    "embedding",
    "features.causal_lm",
    "features.coherence",
    "input",
    "labels",
    "lm.arpa",
    "lm.text",
    "log",
    "model_dir",
    "out_of_scope_label",
    "output_dir",
    "values",
)
# Groups that take keys which no config file lists.
OPEN_GROUPS = ("trainer.", "data.columns.", "features.", "scorers.", "recipe.loss.")
_INTERPOLATION = re.compile(r"\$\{[\w.]+(:[^{}]*)?\}")


def as_override(argument: str, sweeping: bool = False) -> str:
    key, equals, value = argument.partition("=")
    key = f"recipe.{key}" if key.startswith("loss.") else key
    if key == "runs" and value and not re.search("['\"]", value):
        return f"runs=[{','.join(_quoted(each.strip()) for each in _folders(value))}]"
    is_text = key in TEXT_KEYS or key.startswith("data.columns.")
    if is_text and value and not _uses_grammar(value, sweeping):
        value = _quoted(value)
    return f"{'++' * key.startswith(OPEN_GROUPS)}{key}{equals}{value}"


def _folders(value: str) -> list[str]:
    """Those of `[a,b]`. A sweep's job has a name such as `loss=likelihood,seed=1`."""
    folders: list[str] = []
    for part in value.removeprefix("[").removesuffix("]").split(","):
        goes_on = (
            folders and not os.path.lexists(folders[-1].strip()) and "=" in part.partition("/")[0]
        )
        folders.append(f"{folders.pop()},{part}" if goes_on else part)
    return folders


def _quoted(text: str) -> str:
    return QuotedString(_interpolated_or_escaped(text), Quote.single).with_quotes()


def _uses_grammar(value: str, sweeping: bool) -> bool:
    if value == "null":
        return True
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return (is_quoted or (sweeping and "," in value)) and not os.path.lexists(value)


def _interpolated_or_escaped(value: str) -> str:
    """`runs/${seed}` refers to a setting, unless there is a file of just that name."""
    if not os.path.lexists(value) and "${" not in _INTERPOLATION.sub("", value):
        return value
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
