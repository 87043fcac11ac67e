# Under srun, with --ntasks-per-node set to the GPUs of a node.
defaults:
  - default

devices: ${oc.decode:${oc.env:SLURM_NTASKS_PER_NODE}}
num_nodes: ${oc.decode:${oc.env:SLURM_NNODES}}
strategy: ddp
