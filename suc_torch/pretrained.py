"""Loading checkpoints with transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from suc_torch.errors import InputError, first_line


@contextmanager
def loading(what: str) -> Iterator[Any]:
    """Yield the `transformers` module, kept quiet, with its errors put in one line."""
    import transformers  # Takes seconds, and is not needed for emissions or N-best lists.

    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    # It reports each weight that only pre-training uses.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load {what}: {first_line(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
