# @package recipe.loss
_target_: suc_torch.training.losses.SummedLikelihood
