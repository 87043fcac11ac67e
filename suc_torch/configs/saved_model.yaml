# What the commands that use a trained model share.
defaults:
  - common
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

model_dir: ???
# cpu, cuda, cuda:1 and so on; by default, a GPU if there is one.
device: null
# Reject the predictions that are too unsure to be right this often, e.g. 0.95
target_precision: null
# Allow a model that names Python functions of your own as its features.
trust_code: false
