# @package recipe.loss
_target_: suc_torch.training.losses.ClassMCE
# With many classes, a lower one would let their mean hide the nearest rival.
eta: 4.0
# Steeper than the paper's, so that lists which are already right or hopeless pull less.
alpha: 2.0
rule: ${recipe.decision_rule}
