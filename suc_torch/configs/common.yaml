# What all the commands share.

# Synthetic speech and the acoustic model's output are kept here.
cache_dir: ${oc.env:SUC_CACHE,${user_cache_dir:}}

# The caller's channel, from 0, wherever a row names none.
channel: null

data:
  # The column of each field that has an unusual name, e.g. data.columns.label=Queue; null ignores it.
  columns: {}

# Hydra itself writes nothing, and leaves logging alone.
hydra:
  run:
    dir: .
  output_subdir: null
  help:
    template: |-
      ${hydra.help.header}

      Settings, each changed as key=value:

      $CONFIG
