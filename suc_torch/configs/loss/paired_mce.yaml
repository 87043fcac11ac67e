# @package recipe.loss
_target_: suc_torch.training.losses.PairedMCE
eta: 1.0
alpha: 0.5
