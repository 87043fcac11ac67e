name: encoder
# A Hugging Face name or a folder.
pretrained: sentence-transformers/all-MiniLM-L6-v2
width: 384
# Of its first fit, by likelihood, which fine-tunes it.
passes: 4
step: 0.003
batch_size: 32
# What the default recipe uses with this classifier.
recipe_defaults: {hypotheses: 3, inner_iterations: 1}
