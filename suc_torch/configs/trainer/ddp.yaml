# Every GPU of this machine.
defaults:
  - default

accelerator: gpu
devices: -1
strategy: ddp
