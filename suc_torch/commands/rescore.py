"""`suc rescore`."""

import logging

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from rich.console import Console

from suc_torch.commands.options import DataOptions, DeviceOptions, parse, run_folder
from suc_torch.commands.sweep import Job
from suc_torch.files import UserPath
from suc_torch.pipeline.contents import RESCORING_RESULTS
from suc_torch.rescoring.report import result_table, verdict
from suc_torch.rescoring.run import rescore
from suc_torch.rescoring.settings import RescoreSettings

log = logging.getLogger(__name__)


class _Data(DataOptions):
    dev: UserPath
    test: UserPath | None


class _Options(DeviceOptions):
    data: _Data


def run(config: DictConfig) -> Job:
    folder = run_folder(config, RESCORING_RESULTS, HydraConfig.get())
    options, settings = parse(_Options, config), parse(RescoreSettings, config)
    with folder.claimed():
        splits = options.data.read_lists({"dev": options.data.dev, "test": options.data.test})
        dev, test = splits["dev"], splits.get("test", [])
        metrics = rescore(dev, test, settings, folder, options.chosen_device())
    Console(markup=False, highlight=False).print(result_table(metrics), verdict(metrics))
    log.info("The model, report.html and the other results are in %s", folder.path)
    figures = {
        f"{split.title()} WER %": (metrics[split] or {}).get("wer") for split in ("dev", "test")
    }
    return Job(folder.path, figures, metrics.get("note"))
