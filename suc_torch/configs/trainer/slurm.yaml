# Under srun, with --ntasks-per-node set to the GPUs of a node.
defaults:
  - default

devices: ${oc.decode:${oc.env:SLURM_NTASKS_PER_NODE,1}}
num_nodes: ${oc.decode:${oc.env:SLURM_NNODES,1}}
strategy: ddp
