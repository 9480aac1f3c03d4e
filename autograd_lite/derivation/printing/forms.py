"""The templates of formulas, in code and in mathematics side by side. `Writer.fill` reads them.

`<0>` is the first operand, and `<-1>` the key or the axes. A row with no template is written by
the method that has its name, or else as a call.
"""

_ALIKE = {
    "add": "<0+> + <1@>",
    "subtract": "<0+> − <1@>",
    "negative": "−<0@>",
    "less": "<0+> < <1+>",
    "less_equal": "<0+> ≤ <1+>",
    "greater": "<0+> > <1+>",
    "greater_equal": "<0+> ≥ <1+>",
    "not_equal": "<0+> ≠ <1+>",
    "part": "<0.>[{index}]",
}
_DIFFERENT = {
    "equal": ("<0+> == <1+>", "<0+> = <1+>"),
    "bitwise_and": ("<0.> & <1.>", "<0.>' and '<1.>"),
    "bitwise_or": ("<0.> | <1.>", "<0.>' or '<1.>"),
    "bitwise_xor": ("<0.> ^ <1.>", "<0.>' xor '<1.>"),
    "logical_and": ("", "<0.>' and '<1.>"),
    "logical_or": ("", "<0.>' or '<1.>"),
    "logical_not": ("", "'not '<0.>"),
    "invert": ("", "'not '<0.>"),
    "pi": ("np.pi", "π"),
    "item": ("np.sum(<0>)", "<0.>"),
    "relu": ("np.maximum(<0>, 0)", ""),
    "sigmoid": ("", "σ<0!>"),
    "floor_divide": ("", "⌊<0*> / <1^>⌋"),
    "blanked": ("np.where(<0>, <1>, 0.0)", "<1+>' if '<0>', else 0'"),
    "when": ("<1+> if <-1> == {turn} else <0+>", "<1+>' if '<-1> = {turn}', else '<0+>"),
    "outer": ("np.outer(<0>, <1>)", ""),
    "det_sign": ("np.linalg.slogdet(<0>)[0]", "sign(det(<0>))"),
    "logabsdet": ("np.linalg.slogdet(<0>)[1]", "log|det(<0>)|"),
    "correlate": ("", "<0^> ⋆ <1^>"),
    "flip": ("np.flip(<0>, <-1>)", "flip<0!>"),
    "scatter": ("", "<0@>' added at '[<-1>]"),
    "assigned": ("", "<0+>' with '<1+>' at '[<-1>]"),
    "argsort": ('np.argsort(<0>, <-1>, kind="stable")', ""),
    "logsumexp": ("np.logaddexp.reduce(<0>, <-1>)", ""),
    "softmax": ("np.exp(<0+> − np.logaddexp.reduce(<0>, <-1>, keepdims=True))", ""),
    "log softmax": ("(<0+> − np.logaddexp.reduce(<0>, <-1>, keepdims=True))", ""),
    # These are no rows, but parts of what the methods write.
    "times": (" * ", ""),
    "by": ("<0^> @ <1^>", "<0^> <1^>"),
    "list": ("np.array(<0>)", "<0>"),
    "arange": ("np.arange({})", "0…{1}"),
    "eye": ("np.eye({})", "I"),
    "tri": ("np.tri({})", "tril"),
}
CODE = _ALIKE | {row: code for row, (code, _) in _DIFFERENT.items()}
MATHEMATICS = _ALIKE | {row: signs for row, (_, signs) in _DIFFERENT.items()}
