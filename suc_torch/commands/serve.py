"""`suc serve`."""

import os
from typing import Annotated

# OpenMP's threads wait for each other by spinning, 300,000 times by default. While a core is busy
# with another request, that makes a short one ten times slower. It is read when PyTorch loads.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")

from omegaconf import DictConfig
from pydantic import Field

from suc_torch.commands.options import ModelOptions, parse
from suc_torch.data.codecs import MAX_SECONDS
from suc_torch.errors import require_extra
from suc_torch.files import UserPath


class _Options(ModelOptions):
    host: str
    port: Annotated[int, Field(ge=0, le=65535)]
    max_seconds: Annotated[float, Field(gt=0, le=MAX_SECONDS)]
    origins: list[str]
    log: UserPath | None


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    for module in ("fastapi", "prometheus_client", "python_multipart", "uvicorn", "websockets"):
        require_extra(module, "serve", "suc serve")
    from suc_torch.serving.app import make_app
    from suc_torch.serving.journal import Journal
    from suc_torch.serving.server import serve

    journal = Journal(options.log) if options.log else None
    app = make_app(
        options.load_model, options.channel, options.max_seconds, options.origins, journal
    )
    serve(app, options.host, options.port)
