defaults:
  - common
  - _self_
  - decoder: native
  - classifier: network
  - features: none
  - loss: class_mce
  - recipe: default
  - trainer: default
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}
resume: false
overwrite: false
seed: 0
# Reject the predictions that are too unsure to be right this often, e.g. 0.95
target_precision: null

# Where named corpora are looked for, and downloaded to.
data_root: ${oc.env:SUC_DATA,${cache_dir}/data}

data:
  # Manifests, folders, or exports of Dialogflow ES, Lex or Rasa. train replaces the corpus below.
  train: null
  dev: null
  test: null
  # The values of the slots: a table with the columns slot, value and synonyms, or YAML.
  values: null
  corpus:
    _target_: suc_torch.data.corpora.bank_calls.load
    _partial_: true
  # The most rows to use from each split.
  limit: null
  # Speak the rows that have only text. By default, a named corpus of only text is spoken.
  speak: null
  # Marks your own recordings or emissions as synthetic speech in the results.
  synthetic: false

# A CTC checkpoint or Whisper: a Hugging Face name or a folder.
acoustic_model: facebook/wav2vec2-base-960h
# For spelling out numbers, and for Whisper.
language: en
# A frozen sentence encoder: a Hugging Face name or a folder, or auto for one that suits the
# language. null is faster and needs no download, but is less accurate, and finds no
# request out of scope.
embedding: auto
# The label of any examples that fit no class. A request that is like them is rejected.
out_of_scope_label: out_of_scope
# Your own terms of D, as in scorers.mine._target_=my_module.MyScorer
scorers: {}

synthesis:
  # The range of the signal-to-noise ratio of synthetic speech, in decibels.
  snr: [15, 35]
  # Whether dev and test are spoken by a voice that training has not heard.
  held_out_voice: false

lm:
  order: 3
  # Start from this ARPA file, not from the training text.
  arpa: null
  # More text for the LM, one sentence a line.
  text: null

hydra:
  sweep:
    # For Hydra's own record. The jobs go to folders below output_dir.
    dir: ${cache_dir}/sweep
  help:
    header: |-
      Train a model, and write it to output_dir with its results.

        suc train data.train=calls.csv data.test=test.csv output_dir=runs/a
        suc train +experiment=atis recipe=paper data.limit=200

      Choices:

        +experiment=atis|atis_nbest|dstc2
        recipe=default|adapt|paper
        classifier=network|encoder|maxent
        loss=class_mce|paired_mce|likelihood
        decoder=native|torchaudio
        features=none|default|paper
        trainer=default|ddp|ddp_cpu|slurm
