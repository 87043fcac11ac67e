# What the commands that answer row by row share.
defaults:
  - saved_model
  - _self_

# A recording, a folder of recordings, or a manifest.
input: ???
