# @package _global_
data:
  # A folder with the LDC's ATIS2 and ATIS3 discs. Without one, the speech is synthetic.
  audio_root: null
  corpus:
    _target_: suc_torch.data.corpora.atis.load
    audio_root: ${data.audio_root}

# With one clean set of voices, the training lists would have no errors to learn from.
synthesis:
  snr: [5, 20]
  held_out_voice: true
