name: native
beam_size: 200
beam_threshold: 25.0
nbest: 20
lm_weight: 1.5
word_score: 3.0
# The cost of each letter of a word that the LM lacks; null allows no such words.
spelling_cost: null
