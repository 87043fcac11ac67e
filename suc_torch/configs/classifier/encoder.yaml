name: encoder
# A Hugging Face name or a folder.
pretrained: sentence-transformers/all-MiniLM-L6-v2
width: 384
# What the default recipe uses with this classifier.
suits: {step: 0.003, hypotheses: 3, inner_iterations: 2, batch_size: 32}
