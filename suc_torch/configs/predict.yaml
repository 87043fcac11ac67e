defaults:
  - rows
  - _self_

# Add the rival classes with their hypotheses, and the n-grams that decided.
explain: false
# The only classes that are open, e.g. labels=billing,repairs
labels: null

hydra:
  help:
    header: |-
      Classify each utterance, and print one JSON object for each, in order.

        suc predict model_dir=runs/a/model input=call.wav
