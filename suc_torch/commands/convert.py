"""`suc convert`."""

import json
import logging
import os
from pathlib import Path
from typing import Literal

from omegaconf import DictConfig
from pydantic import NonNegativeInt, PositiveFloat

from suc_torch.commands.options import DataOptions, Options, parse
from suc_torch.data.converters.agents.reading import read_agent
from suc_torch.data.converters.kaldi import read_espnet, read_kaldi
from suc_torch.data.converters.labelling import with_labels
from suc_torch.data.converters.services.reading import read_service
from suc_torch.data.manifest import manifest_row
from suc_torch.data.value_lists import NESTED_SUFFIXES, ValueLists
from suc_torch.errors import InputError
from suc_torch.files import UserPath, write_json

log = logging.getLogger(__name__)


class _Options(Options):
    format: Literal[
        "kaldi", "espnet", "google", "azure", "amazon", "deepgram", "dialogflow", "lex", "rasa"
    ]
    input: UserPath
    labels: UserPath | None
    values: UserPath | None
    language: str
    channel: NonNegativeInt | None
    acoustic_scale: PositiveFloat
    data: DataOptions


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    if options.format == "kaldi":
        utterances = read_kaldi(options.input, options.acoustic_scale)
    elif options.format == "espnet":
        utterances = read_espnet(options.input)
    elif options.format in ("dialogflow", "lex", "rasa"):
        agent = read_agent(options.input, options.language)
        _keep_values(agent.values, options.values)
        utterances = agent.examples
    else:
        utterances = read_service(options.format, options.input, options.channel)
    if not utterances:
        raise InputError(f"{options.input}: it holds no utterances")
    if options.labels:
        utterances = with_labels(utterances, options.labels, options.data.columns)
    for utterance in utterances:
        print(json.dumps(manifest_row(utterance)))


def _keep_values(lists: ValueLists, path: Path | None) -> None:
    """A manifest has no room for them."""
    if path and os.path.lexists(path):
        raise InputError(f"{path} exists; choose another values=")
    if path and path.suffix.lower() not in NESTED_SUFFIXES:
        raise InputError(f"values={path}: its name must end in .json or .yaml")
    if path:
        write_json(path, lists)
    elif count := sum(map(len, lists.values())):
        log.warning(
            "skipped %d listed values; keep them for data.values with values=FILE.json", count
        )
