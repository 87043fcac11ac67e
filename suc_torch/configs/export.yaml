defaults:
  - saved_model
  - _self_

# A new folder, which is then a model_dir like any other.
output_dir: ???

hydra:
  help:
    header: |-
      Copy a model with its pretrained networks, so that it runs with no network and no cache.

        suc export model_dir=runs/a/model output_dir=bundle
