defaults:
  - rows
  - _self_

hydra:
  help:
    header: |-
      Print the N-best list of each utterance, as a JSON Lines manifest.

        suc decode model_dir=runs/a/model input=calls.csv > lists.jsonl
