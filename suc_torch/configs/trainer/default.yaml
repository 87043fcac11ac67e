# Any argument of Lightning's Trainer can be set, e.g. trainer.gradient_clip_val=5
accelerator: auto
# One, unless torchrun has started more.
devices: ${oc.decode:${oc.env:LOCAL_WORLD_SIZE,1}}
num_nodes: ${oc.decode:${oc.env:GROUP_WORLD_SIZE,1}}
# An epoch is one inner iteration.
max_epochs: ${product:${recipe.outer_iterations},${recipe.inner_iterations}}
# Lightning prints these on standard output, which is for results.
enable_progress_bar: false
enable_model_summary: false
