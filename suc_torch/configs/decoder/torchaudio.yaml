name: torchaudio
beam_size: 500
beam_threshold: 25.0
nbest: 20
lm_weight: auto
word_score: auto
