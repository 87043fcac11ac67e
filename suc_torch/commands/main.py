"""The `suc` command."""

import sys

from suc_torch.commands.launch import launch

COMMANDS = {
    "train": "train a model on recordings or N-best lists, and labels",
    "evaluate": "measure a model's error rates on labelled data",
    "predict": "classify recordings, N-best lists or text",
    "decode": "print N-best lists, as a manifest",
    "rescore": "tune a whole-sentence LM on N-best lists, for the fewest word errors",
    "convert": "make a manifest from Kaldi, ESPnet, a speech service's output or an agent",
    "compare": "set runs side by side on one test set",
    "export": "copy a model with every weight, to run with no network",
    "serve": "answer requests over HTTP, and live calls over a WebSocket",
}
USAGE = """\
usage: suc COMMAND [key=value ...]

{commands}

For example:

  suc train data.train=calls.csv output_dir=runs/a
  suc predict model_dir=runs/a/model input=call.wav

`suc COMMAND --help` lists a command's settings."""


def main() -> None:
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("-h", "--help"):
        lines = (f"  {name:10}{purpose}" for name, purpose in COMMANDS.items())
        print(USAGE.format(commands="\n".join(lines)))
    elif command in COMMANDS:
        launch(command, arguments)
    else:
        sys.exit(f"error: there is no command {command!r}; choose from {', '.join(COMMANDS)}")
