# Yaman et al. (2008), with their settings.
loss:
  _target_: suc_torch.training.losses.PairedMCE
  eta: 1.0
  alpha: 0.5
decision_rule: max
# D = log P(C|W) + log P(W) + (log P(X|W) + word_score * words) / L
L: 1.0
word_score: 0.0

optimizer:
  _target_: torch.optim.SGD
  _partial_: true
# Step sizes for the loss summed over a batch; 0 freezes that part.
lm_step: 0.001
classifier_step: 0.03
weights_step: 0.0
alternate: true

outer_iterations: 4
inner_iterations: 3
batch_size: 128
