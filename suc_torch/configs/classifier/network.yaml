name: network
width: 128
# Of its first fit, by likelihood.
passes: 6
step: 0.01
batch_size: 128
# What the default recipe uses with this classifier.
recipe_defaults: {hypotheses: 10, inner_iterations: 2}
