defaults:
  - saved_model
  - _self_

data:
  test: ???
  # The most rows to use.
  limit: null
  # Marks your own recordings or emissions as synthetic speech in the results.
  synthetic: false

# A new folder for metrics.json and predictions.jsonl.
output_dir: null

# Also test with noise added at these signal-to-noise ratios, in decibels, e.g. [20,10,0]
snr: []
# A recording of noise, or a folder of them. By default, it is made up.
noise: null

hydra:
  help:
    header: |-
      Print a model's error rates on labelled data, as JSON.

        suc evaluate model_dir=runs/a/model data.test=test.csv
