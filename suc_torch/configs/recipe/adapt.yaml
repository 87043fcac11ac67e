# The default recipe, with low-rank adapters of the acoustic model trained too.
defaults:
  - default

acoustic_step: 0.001
rank: 8
ctc_weight: 0.3
augment: true
# A folder of recordings of noise, as from your callers' surroundings.
noise: null

# An eighth of the default's batch, so there are eight times as many steps.
batch_size: 16
lm_step: 0.003
classifier_step: 0.001
# The start weighed the words as the pretrained model heard them, and they now get far better.
weights_step: 0.03
