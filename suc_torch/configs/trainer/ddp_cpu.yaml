# Two CPU processes, for trying a distributed run without GPUs.
defaults:
  - default

accelerator: cpu
devices: 2
strategy: ddp
