# Pretrained models, each a Hugging Face name or a folder.
coherence: null # e.g. sentence-transformers/all-MiniLM-L6-v2
causal_lm: null # e.g. distilbert/distilgpt2
