"""The names of `torch.nn` and `torch.optim` that `nn` lacks, and what to write for each."""

from collections.abc import Collection

_LOSSES = {
    "MSELoss": "mse_loss",
    "L1Loss": "l1_loss",
    "HuberLoss": "huber_loss",
    "SmoothL1Loss": "huber_loss",
    "smooth_l1_loss": "huber_loss",
    "CrossEntropyLoss": "cross_entropy",
    "NLLLoss": "nll_loss",
    "BCELoss": "binary_cross_entropy",
    "BCEWithLogitsLoss": "binary_cross_entropy_with_logits",
}
_OURS = {
    **{
        name: f"the function nn.{x}, with options by functools.partial"
        for name, x in _LOSSES.items()
    },
    **{
        x: f"the function ag.{x.lower()}, also in a Sequential" for x in ("ELU", "SiLU", "Softplus")
    },
    **dict.fromkeys(("ModuleList", "ParameterList"), "a plain list"),
    **dict.fromkeys(("ModuleDict", "ParameterDict"), "a plain dict"),
    **dict.fromkeys(("functional", "F"), "ag.relu, ag.conv2d, nn.cross_entropy and the like"),
    **dict.fromkeys(("optim", "lr_scheduler"), "nn.Adam, nn.StepLR and the like"),
    "clip_grad_norm_": "nn.clip_grad_norm",
    "utils": "nn.clip_grad_norm to clip. There are no packed sequences: batch those of one length",
    **{f"{x}Cell": f"nn.{x}, on a sequence of length 1" for x in ("RNN", "GRU", "LSTM")},
    **{
        f"{x}Pool1d": f"ag.{x.lower()}_pool2d(x[:, :, None], (1, k))[:, :, 0]"
        for x in ("Max", "Avg")
    },
    "AdaptiveAvgPool1d": "x.mean(-1, keepdims=True), for a size of 1",
    "AdaptiveMaxPool2d": "x.max((2, 3), keepdims=True), for a size of 1",
    "Buffer": "ag.Tensor(x), which is saved and not trained",
    "DataLoader": "nn.fit, which shuffles and makes the batches",
    "Dropout1d": "dropout(x[..., None])[..., 0], with dropout = nn.Dropout2d(p)",
    "ReLU6": "ag.clip(x, 0, 6)",
    "Unflatten": "lambda x: x.reshape(len(x), *sizes), also in a Sequential",
    "UpsamplingNearest2d": "nn.Upsample",
    "UpsamplingBilinear2d": "nn.Upsample with mode='bilinear' and align_corners=True",
    "ZeroPad2d": "ag.pad",
}
# By a part of the name.
_FAMILIES = {
    "Transformer": "a Module of nn.MultiheadAttention, nn.LayerNorm and nn.Linear",
    "Loss": "its formula, as a function of the prediction and the target",
    "LR": "nn.LambdaLR, or a subclass of nn.Scheduler",
    "Ada": "a subclass of nn.Optimizer, with its formula as `update`",
}


def missing(name: str, ours: Collection[str], functions: Collection[str]) -> AttributeError:
    """The error for `nn.<name>`. `functions` are the engine's."""
    advice = _OURS.get(name) or next((f"nn.{x}" for x in ours if x.lower() == name.lower()), None)
    if advice is None and name in functions:
        advice = f"ag.{name}"
    if advice is None and name[:1].isupper():
        families = (x for part, x in _FAMILIES.items() if part in name and "Pool" not in name)
        advice = next(families, "a subclass of nn.Module with its formula as `forward`")
    message = f"module 'nn' has no attribute {name!r}"
    return AttributeError(f"{message}. Write {advice}." if advice else message)
