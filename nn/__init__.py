"""Networks, losses, optimizers and training on top of autograd_lite. It has no backward code."""
