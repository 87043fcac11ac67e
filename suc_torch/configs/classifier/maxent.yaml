# The longest n-gram that is a feature.
order: 3
# Of the Gaussian prior on the weights in the first fit.
variance: 10.0
