# @package recipe.loss
_target_: suc_torch.training.losses.ClassMCE
eta: 1.0
alpha: 0.5
rule: ${recipe.decision_rule}
