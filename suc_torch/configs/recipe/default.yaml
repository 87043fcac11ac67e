# suc_torch.training.recipe.Recipe explains each key.
decision_rule: sum
L: null
hypotheses: ${classifier.recipe_defaults.hypotheses}
folds: 5
experts: true
balance: 0.25

optimizer:
  _target_: torch.optim.Adam
  _partial_: true
  fused: true
  # With a smaller one, the rounding error of a gradient that should be 0 becomes a full step.
  eps: 1.0e-4
lm_step: 0.01
classifier_step: 0.003
weights_step: 0.003
feature_weights_step: 0.003
decay: true
alternate: false

outer_iterations: 2
inner_iterations: ${classifier.recipe_defaults.inner_iterations}
batch_size: 128
