defaults:
  - common
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# kaldi, espnet, google, azure, amazon, deepgram, dialogflow, lex or rasa
format: ???
input: ???
# A table with id and label, and perhaps text, context and speaker.
labels: null
# For Kaldi's N-best lists: the score is -(lm_cost + acoustic_scale * ac_cost).
acoustic_scale: 0.1
# For an agent: a new .json file for its lists of values, and which of its languages to take.
values: null
language: en

hydra:
  help:
    header: |-
      Print another tool's output as a JSON Lines manifest.

        suc convert format=espnet input=decode_dir labels=labels.csv > calls.jsonl

      Formats: kaldi (a data folder or N-best lists), espnet, google, azure, amazon, deepgram,
      dialogflow, lex, rasa
