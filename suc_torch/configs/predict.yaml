defaults:
  - saved_model
  - _self_

# A recording, a folder of recordings, or a manifest.
input: ???
# The caller's channel, from 0, in recordings that name none.
channel: null

hydra:
  help:
    header: |-
      Classify each utterance, and print one JSON object for each, in order.

        suc predict model_dir=runs/a/model input=call.wav
