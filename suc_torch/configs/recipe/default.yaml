loss:
  _target_: suc_torch.training.losses.SummedLikelihood
decision_rule: sum
L: ${decoder.lm_weight}
word_score: ${decoder.word_score}

optimizer:
  _target_: torch.optim.Adam
  _partial_: true
lm_step: 0.003
classifier_step: 0.01
weights_step: 0.01
alternate: false

outer_iterations: 2
inner_iterations: 3
batch_size: 128
