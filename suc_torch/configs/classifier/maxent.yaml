name: maxent
# The longest n-gram that is a feature.
order: 3
# Of the Gaussian prior on the weights in the first fit.
variance: 10.0
# What the default recipe uses with this classifier.
recipe_defaults: {hypotheses: 10, inner_iterations: 2}
