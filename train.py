"""The same as `suc train`. Run `python train.py --help`."""

import sys

from suc_torch.commands.launch import launch

if __name__ == "__main__":
    launch("train", sys.argv[1:])
