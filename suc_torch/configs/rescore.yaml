defaults:
  - common
  - _self_
  - features: default
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}
overwrite: false
seed: 0
# For the pretrained features: cpu, cuda and so on; by default, a GPU if there is one.
device: null
language: en

data:
  # Manifests with nbest and text. Only dev is tuned on.
  dev: ???
  test: null
  # The most rows to use from each.
  limit: null
  # Marks the lists as those of synthetic speech in the results.
  synthetic: false

lm:
  # Of an n-gram LM of dev's transcripts; null for none.
  order: 3
  # Use this ARPA file in its place.
  arpa: null
  # More text for it, one sentence a line.
  text: null

objective: expected_errors
starts: 8
# Choose the features and the penalty by cross-validation, and keep the baseline if nothing helps.
select: true

hydra:
  sweep:
    # For Hydra's own record. The jobs go to numbered folders below output_dir.
    dir: ${cache_dir}/sweep
  help:
    header: |-
      Tune a whole-sentence LM for the fewest word errors, and measure it on held-out lists.

        suc rescore data.dev=dev.jsonl data.test=test.jsonl output_dir=runs/b
        suc rescore data.dev=dev.jsonl features.causal_lm=distilbert/distilgpt2
        suc rescore data.dev=dev.jsonl features.mine._target_=my_module.my_function

      Choices:

        features=default|paper|none
        objective=expected_errors|top1_errors|rank_weighted_errors|error_weighted_rank|
                  rank_correlation|error_weighted_score|regression
