defaults:
  - common
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# The folders of runs or of suc evaluate, or a sweep's. Each is set against the first.
runs: ???
# The most classes, and the most utterances of each run, to list.
shown: 20

data:
  # Run each model on this set. By default, the predictions that the runs saved are compared.
  test: null
# These two are for data.test, as in suc evaluate.
device: null
trust_code: false

hydra:
  help:
    header: |-
      Set runs side by side on one test set.

        suc compare 'runs=[runs/a,runs/b]'
