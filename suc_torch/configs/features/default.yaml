# All that need no neural model.
defaults:
  - paper

word_frequency: true
rare_words: true
letters: true
