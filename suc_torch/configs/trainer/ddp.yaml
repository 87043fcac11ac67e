# Every GPU of this machine. With torchrun on several, add trainer.num_nodes.
defaults:
  - default

accelerator: gpu
devices: -1
strategy: ddp
