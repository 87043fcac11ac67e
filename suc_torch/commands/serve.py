"""`suc serve`."""

from typing import Annotated

from omegaconf import DictConfig
from pydantic import Field

from suc_torch.commands.options import ModelOptions, parse
from suc_torch.errors import require_extra


class _Options(ModelOptions):
    host: str
    port: Annotated[int, Field(ge=0, le=65535)]


def run(config: DictConfig) -> None:
    options = parse(_Options, config)
    for module in ("fastapi", "python_multipart", "uvicorn"):
        require_extra(module, "serve", "suc serve")
    import uvicorn

    from suc_torch.serving.app import make_app

    uvicorn.run(
        make_app(options.load_model, options.channel),
        host=options.host,
        port=options.port,
        access_log=False,
    )
