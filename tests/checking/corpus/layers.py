"""Normalisations, an embedding, a recurrence and attention."""

from .exercise import Exercise

# fmt: off
BATCH_NORM = Exercise(
    "batch norm in its steps",
    {"x": (6, 4), "gamma": (4,), "beta": (4,)},
    "N, eps = 6, 1e-5; G = rng.normal(size=(6, 4))",
    """
    mu = x.mean(axis=0)
    xc = x - mu
    var = (xc**2).mean(axis=0)
    std = np.sqrt(var + eps)
    xhat = xc / std
    out = gamma * xhat + beta
    E = (out * G).sum()
    """,
    """
    dout = G
    dgamma = (dout * xhat).sum(axis=0)
    dbeta = dout.sum(axis=0)
    dxhat = dout * gamma
    dstd = -(dxhat * xc).sum(axis=0) / std**2
    dvar = dstd * 0.5 / std
    dxc = dxhat / std + 2 * xc * dvar / N
    dmu = -dxc.sum(axis=0)
    dx = dxc + dmu / N
    """,
    [
        ("gamma", "wrong_operand", "dout * xhat", "dout * x"),
        ("beta", "wrong_reduction", "dout.sum(axis=0)", "dout.sum(axis=1)"),
        ("xhat", "wrong_operand", "dout * gamma", "dout"),
        ("std", "flipped_sign", "-(dxhat", "(dxhat"),
        ("std", "wrong_operand", "/ std**2", "/ std"),
        ("var", "constant_factor", "dstd * 0.5", "dstd"),
        ("xc", "missing_path", " + 2 * xc * dvar / N", ""),
        ("xc", "missing_factor_2", "2 * xc * dvar", "xc * dvar"),
        ("xc", "missing_mean", "dvar / N", "dvar"),
        ("mu", "flipped_sign", "-dxc.sum", "dxc.sum"),
        ("mu", "wrong_reduction", "-dxc.sum(axis=0)", "-dxc"),
        ("x", "missing_path", "dxc + dmu / N", "dxc"),
        ("x", "missing_mean", "dmu / N", "dmu"),
    ],
)

LAYER_NORM = Exercise(
    "layer norm in one line",
    {"x": (5, 7), "gamma": (7,), "beta": (7,)},
    "eps = 1e-5; Y = rng.normal(size=(5, 7))",
    """
    std = np.sqrt(x.var(axis=1, keepdims=True) + eps)
    xhat = (x - x.mean(axis=1, keepdims=True)) / std
    out = xhat * gamma + beta
    E = ((out - Y) ** 2).sum()
    """,
    """
    dout = 2 * (out - Y)
    dgamma = (dout * xhat).sum(axis=0)
    dbeta = dout.sum(axis=0)
    dxhat = dout * gamma
    shift = dxhat.mean(axis=1, keepdims=True)
    tilt = xhat * (dxhat * xhat).mean(axis=1, keepdims=True)
    dx = (dxhat - shift - tilt) / std
    """,
    [
        ("x", "diagonal_only", "(dxhat - shift - tilt)", "dxhat"),
        ("x", "diagonal_only", "(dxhat - shift - tilt)", "dxhat * (1 - 1 / 7 - xhat**2 / 7)"),
        ("x", "missing_path", " - shift", ""),
        ("x", "missing_path", " - tilt", ""),
        ("x", "wrong_reduction", "mean(axis=1", "mean(axis=0"),
        ("x", "missing_mean", "dxhat.mean(", "dxhat.sum("),
        ("x", "missing_mean", ".mean(", ".sum("),
        ("gamma", "wrong_reduction", "xhat).sum(axis=0)", "xhat).sum(axis=1)"),
        ("gamma", "wrong_operand", "dout * xhat", "dout * out"),
    ],
)

EMBEDDING = Exercise(
    "embedding",
    {"C": (5, 3), "W": (6, 4)},
    "ids, Y = rng.integers(0, 5, (7, 2)), rng.normal(size=(7, 4))",
    """
    emb = C[ids]
    flat = emb.reshape(7, 6)
    out = flat @ W
    E = ((out - Y) ** 2).mean()
    """,
    """
    dout = 2 * (out - Y) / Y.size
    dW = flat.T @ dout
    dflat = dout @ W.T
    demb = dflat.reshape(emb.shape)
    dC = np.zeros_like(C)
    np.add.at(dC, ids, demb)
    """,
    [
        ("C", "repeated_index", "np.add.at(dC, ids, demb)", "dC[ids] += demb"),
        ("C", "repeated_index", "np.add.at(dC, ids, demb)", "dC[ids] = demb"),
        ("C", "flipped_sign", "np.add.at", "np.subtract.at"),
        ("out", "missing_mean", "Y.size", "len(Y)"),
    ],
)

RECURRENT = Exercise(
    "recurrent network through time",
    {"Wx": (3, 4), "Wh": (4, 4), "b": (4,), "Wy": (4, 2), "h0": (6, 4)},
    "T = 5; xs, ys = rng.normal(size=(T, 6, 3)), rng.normal(size=(T, 6, 2))",
    """
    hs, E = [], 0
    for t in range(T):
        hs.append(np.tanh(xs[t] @ Wx + (hs[-1] if t else h0) @ Wh + b))
        E = E + ((hs[t] @ Wy - ys[t]) ** 2).sum()
    """,
    """
    dWy = np.zeros_like(Wy)
    dhs = [None] * T
    dWx = np.zeros_like(Wx)
    dWh = np.zeros_like(Wh)
    db = np.zeros_like(b)
    later = np.zeros_like(h0)
    for t in reversed(range(T)):
        error = 2 * (hs[t] @ Wy - ys[t])
        dWy += hs[t].T @ error
        dhs[t] = error @ Wy.T + later
        raw = dhs[t] * (1 - hs[t] ** 2)
        dWx += xs[t].T @ raw
        dWh += (hs[t - 1] if t else h0).T @ raw
        db += raw.sum(axis=0)
        later = raw @ Wh.T
    dh0 = later
    """,
    [
        ("hs[3]", "missing_path", " + later", ""),
        ("hs[3]", "missing_path", "error @ Wy.T + later", "later if t < T - 1 else error @ Wy.T"),
        ("hs[3]", "untransposed_weights", "raw @ Wh.T", "raw @ Wh"),
        ("hs[3]", "missing_slope", "raw @ Wh.T", "dhs[t] @ Wh.T"),
        ("hs[3]", "missing_slope", " * (1 - hs[t] ** 2)", ""),
        ("hs[3]", "slope_at_activation", "hs[t] ** 2", "np.tanh(hs[t]) ** 2"),
        ("Wh", "missing_path", "dWh +=", "dWh ="),
        ("Wh", "wrong_operand", "(hs[t - 1] if t else h0).T", "hs[t].T"),
        ("Wh", "transposed_gradient", "dh0 = later", "dh0, dWh = later, dWh.T"),
        ("b", "missing_slope", "raw.sum", "dhs[t].sum"),
        ("Wx", "extra_mean", "xs[t].T @ raw", "xs[t].T @ raw / T"),
    ],
)

ATTENTION = Exercise(
    "attention",
    {"X": (5, 6), "Wq": (6, 3), "Wk": (6, 3), "Wv": (6, 4)},
    "G, root = rng.normal(size=(5, 4)), 3**0.5",
    """
    Q = X @ Wq
    K = X @ Wk
    V = X @ Wv
    S = Q @ K.T / root
    P = softmax(S)
    O = P @ V
    E = (O * G).sum()
    """,
    """
    dO = G
    dP = dO @ V.T
    dS = P * (dP - (dP * P).sum(axis=1, keepdims=True))
    dV = P.T @ dO
    dWv = X.T @ dV
    dK = dS.T @ Q / root
    dWk = X.T @ dK
    dQ = dS @ K / root
    dWq = X.T @ dQ
    dX = dQ @ Wq.T + dK @ Wk.T + dV @ Wv.T
    """,
    [
        ("V", "untransposed_weights", "P.T @ dO", "P @ dO"),
        ("V", "wrong_operand", "P.T @ dO", "S.T @ dO"),
        ("S", "diagonal_only", "(dP - (dP * P).sum(axis=1, keepdims=True))", "(1 - P) * dP"),
        ("S", "wrong_reduction", "axis=1, keepdims=True", "axis=0, keepdims=True"),
        ("S", "wrong_reduction", "axis=1, keepdims=True", "axis=1"),
        ("K", "constant_factor", " / root", ""),
        ("Q", "constant_factor", "K / root", "K * root"),
        ("K", "untransposed_weights", "dS.T @ Q", "dS @ Q"),
        ("Q", "wrong_operand", "dS @ K", "dS @ Q"),
        ("X", "missing_path", "dQ @ Wq.T + dK @ Wk.T + ", ""),
        ("X", "missing_path", " + dK @ Wk.T", ""),
    ],
)
# fmt: on

EXERCISES = [BATCH_NORM, LAYER_NORM, EMBEDDING, RECURRENT, ATTENTION]
