"""`suc convert`."""

import json
from typing import Literal

from omegaconf import DictConfig
from pydantic import NonNegativeInt, PositiveFloat

from suc_torch.commands.options import DataOptions, Options, parse
from suc_torch.data.converters.kaldi import read_espnet, read_kaldi
from suc_torch.data.converters.labelling import with_labels
from suc_torch.data.converters.services.reading import read_service
from suc_torch.data.manifest import manifest_row
from suc_torch.errors import InputError
from suc_torch.files import UserPath


class _Options(Options):
    format: Literal["kaldi", "espnet", "google", "azure", "amazon", "deepgram"]
    input: UserPath
    labels: UserPath | None
    channel: NonNegativeInt | None
    acoustic_scale: PositiveFloat
    data: DataOptions


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    if options.format == "kaldi":
        utterances = read_kaldi(options.input, options.acoustic_scale)
    elif options.format == "espnet":
        utterances = read_espnet(options.input)
    else:
        utterances = read_service(options.format, options.input, options.channel)
    if not utterances:
        raise InputError(f"{options.input}: it holds no utterances")
    if options.labels:
        utterances = with_labels(utterances, options.labels, options.data.columns)
    for utterance in utterances:
        print(json.dumps(manifest_row(utterance)))
