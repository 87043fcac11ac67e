# Those of Paciorek and Rosenfeld.
defaults:
  - none

pronoun_repetitions: true
word_repetitions: true
stem_repetitions: true
tags: true
verb_phrases: true
noises: true
unknown_words: true
tense_pairs: true
preposition_pairs: true
determiner_pairs: true
