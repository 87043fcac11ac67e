# @package _global_
# Yaman et al. (2008), with their settings. Their step sizes, 0.001 and 0.03, are tried first.
defaults:
  - override /classifier: maxent
  - override /loss: paired_mce

decoder:
  spelling_cost: null

recipe:
  decision_rule: max
  L: 1.0
  hypotheses: null
  folds: 1
  experts: false
  balance: 0.0

  optimizer:
    _target_: torch.optim.SGD
    _partial_: true
  lm_step: auto
  classifier_step: auto
  weights_step: 0.0
  # For sentence features, of which the paper has none.
  feature_weights_step: 0.03
  decay: false
  alternate: true

  outer_iterations: 4
  inner_iterations: 3
  batch_size: 128
