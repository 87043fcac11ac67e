name: network
width: 128
# What the default recipe uses with this classifier.
suits: {step: 0.01, hypotheses: 10, inner_iterations: 5, batch_size: 128}
