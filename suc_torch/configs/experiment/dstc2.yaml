# @package _global_
data:
  corpus:
    _target_: suc_torch.data.corpora.dstc2.load
