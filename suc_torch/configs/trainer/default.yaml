# Any argument of Lightning's Trainer can be set, e.g. trainer.gradient_clip_val=5
accelerator: auto
devices: 1
# An epoch is one inner iteration.
max_epochs: ${product:${recipe.outer_iterations},${recipe.inner_iterations}}
# Lightning prints these on standard output, which is for results.
enable_progress_bar: false
enable_model_summary: false
