name: native
beam_size: 200
beam_threshold: 25.0
nbest: 20
# auto is tuned for the fewest word errors on dev.
lm_weight: auto
word_score: auto
# The cost of each letter of a word that the LM lacks; null allows no such words.
spelling_cost: auto
