"""`suc export`."""

import logging

from omegaconf import DictConfig

from suc_torch.commands.options import ModelOptions, parse
from suc_torch.files import UserPath
from suc_torch.model.bundle import export

log = logging.getLogger(__name__)


class _Options(ModelOptions):
    output_dir: UserPath


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    export(options.load_model(), options.output_dir)
    size = sum(path.stat().st_size for path in options.output_dir.rglob("*") if path.is_file())
    log.info("%s holds the model and every weight: %.0f MB", options.output_dir, size / 1e6)
