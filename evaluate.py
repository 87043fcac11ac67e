"""The same as `suc evaluate`. Run `python evaluate.py --help`."""

import sys

from suc_torch.commands.launch import launch

if __name__ == "__main__":
    launch("evaluate", sys.argv[1:])
