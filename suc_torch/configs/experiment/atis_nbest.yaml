# @package _global_
data:
  corpus:
    _target_: suc_torch.data.corpora.atis_nbest.load
