# @package _global_
data:
  corpus: suc_torch.data.corpora.dstc2.load
