"""Exercises beyond the usual course: gates, convolutions, tied weights and likelihoods."""

from .exercise import Exercise

# fmt: off
GRU = Exercise(
    "GRU",
    {"Uz": (3, 3), "Ur": (3, 3), "Uc": (3, 3), "Wz": (2, 3), "Wr": (2, 3), "Wc": (2, 3)},
    "T = 3; xs, G, start = rng.normal(size=(T, 4, 2)), rng.normal(size=(4, 3)), rng.random((4, 3))",
    """
    h, kept = start, []
    for t in range(T):
        z = sigmoid(xs[t] @ Wz + h @ Uz)
        r = sigmoid(xs[t] @ Wr + h @ Ur)
        c = np.tanh(xs[t] @ Wc + (r * h) @ Uc)
        kept.append((h, z, r, c))
        h = (1 - z) * h + z * c
    E = (h * G).sum()
    """,
    """
    dWc = 0
    dUc = 0
    dWr = 0
    dUr = 0
    dWz = 0
    dUz = 0
    g = G
    for t in reversed(range(T)):
        h, z, r, c = kept[t]
        gc = g * z * (1 - c**2)
        gz = g * (c - h) * z * (1 - z)
        gr = (gc @ Uc.T) * h * r * (1 - r)
        dUc, dWc = dUc + (r * h).T @ gc, dWc + xs[t].T @ gc
        dUr, dWr = dUr + h.T @ gr, dWr + xs[t].T @ gr
        dUz, dWz = dUz + h.T @ gz, dWz + xs[t].T @ gz
        g = g * (1 - z) + (gc @ Uc.T) * r + gz @ Uz.T + gr @ Ur.T
    """,
    [
        ("Wc", "missing_path", "g * (1 - z) + ", ""),
        ("Wc", "missing_path", " + gr @ Ur.T", ""),
        ("Wc", "missing_path", " + (gc @ Uc.T) * r + gz @ Uz.T + gr @ Ur.T", ""),
        ("Wc", "missing_path", "(c - h)", "c"),
        ("Wc", "flipped_sign", "(c - h)", "(c + h)"),
        ("Uc", "wrong_operand", "(r * h).T", "h.T"),
        ("Wc", "wrong_operand", "g * z * (1 - c", "g * (1 - z) * (1 - c"),
        ("Wc", "missing_slope", " * r * (1 - r)", ""),
        ("Wc", "untransposed_weights", "Uz.T", "Uz"),
    ],
)

CONVOLUTION = Exercise(
    "convolution by windows, with max pooling",
    {"x": (2, 6, 6), "K": (3, 3), "b": ()},
    "G = rng.normal(size=(2, 2, 2))",
    """
    patches = windows(x, (3, 3), axis=(1, 2))
    z = np.einsum("nijkl,kl->nij", patches, K) + b
    blocks = z.reshape(2, 2, 2, 2, 2)
    pooled = blocks.max(axis=(2, 4))
    E = (pooled * G).sum()
    """,
    """
    dpooled = G
    dblocks = (blocks == pooled[:, :, None, :, None]) * dpooled[:, :, None, :, None]
    dz = dblocks.reshape(z.shape)
    dK = np.einsum("nijkl,nij->kl", patches, dz)
    db = dz.sum()
    dx = np.zeros_like(x)
    for i in range(4):
        for j in range(4):
            dx[:, i : i + 3, j : j + 3] += dz[:, i, j, None, None] * K
    """,
    [
        ("x", "missing_path", "+= dz", "= dz"),
        ("x", "untransposed_weights", "* K", "* K[::-1, ::-1]"),
        ("x", "untransposed_weights", "* K", "* K.T"),
        ("blocks", "missing_slope", "(blocks == pooled[:, :, None, :, None])", "(blocks < 99)"),
        ("K", "transposed_gradient", "->kl", "->lk"),
        ("K", "extra_mean", "patches, dz)", "patches, dz) / len(x)"),
        ("b", "wrong_reduction", "dz.sum()", "dz.sum(axis=0)"),
    ],
)

RESIDUAL = Exercise(
    "residual blocks with dropout",
    {"W0": (3, 4), "W1": (4, 4), "W2": (4, 4)},
    "X, Y, mask = rng.normal(size=(6, 3)), rng.normal(size=(6, 4)), rng.random((6, 4)) < 0.7",
    """
    h0 = X @ W0
    h1 = h0 + relu(h0 @ W1) * mask / 0.7
    h2 = h1 + np.tanh(h1 @ W2)
    E = np.mean((h2 - Y) ** 2)
    """,
    """
    dh2 = 2 * (h2 - Y) / Y.size
    g2 = dh2 * (1 - np.tanh(h1 @ W2) ** 2)
    dW2 = h1.T @ g2
    dh1 = dh2 + g2 @ W2.T
    g1 = dh1 * mask / 0.7 * (h0 @ W1 > 0)
    dW1 = h0.T @ g1
    dh0 = dh1 + g1 @ W1.T
    dW0 = X.T @ dh0
    """,
    [
        ("h1", "missing_path", "dh2 + g2", "g2"),
        ("h0", "missing_path", " + g1 @ W1.T", ""),
        ("W1", "missing_slope", " * mask", ""),
        ("W1", "constant_factor", " / 0.7", ""),
        ("W2", "wrong_slope", "np.tanh(h1 @ W2) ** 2", "h2**2"),
        ("W1", "wrong_slope", "(h0 @ W1 > 0)", "(h0 > 0)"),
        ("h1", "untransposed_weights", "W2.T", "W2"),
    ],
)

TIED = Exercise(
    "autoencoder with tied weights",
    {"W": (5, 3), "b": (3,), "c": (5,)},
    "X = rng.random((7, 5))",
    """
    h = sigmoid(X @ W + b)
    logits = h @ W.T + c
    E = np.mean(np.sum(np.logaddexp(0, logits) - X * logits, axis=1))
    """,
    """
    dlogits = (sigmoid(logits) - X) / len(X)
    dc = dlogits.sum(axis=0)
    dh = dlogits @ W
    g = dh * h * (1 - h)
    dW = X.T @ g + dlogits.T @ h
    db = g.sum(axis=0)
    """,
    [
        ("W", "missing_path", " + dlogits.T @ h", ""),
        ("W", "missing_path", "X.T @ g + ", ""),
        ("logits", "extra_mean", "len(X)", "X.size"),
        ("logits", "missing_path", "(sigmoid(logits) - X)", "sigmoid(logits)"),
        ("logits", "wrong_slope", "sigmoid(logits) - X", "logits - X"),
        ("W", "missing_slope", "X.T @ g", "X.T @ dh"),
    ],
)

GAUSSIAN = Exercise(
    "Gaussian likelihood",
    {"w": (3,), "log_sigma": ()},
    "X, y = rng.normal(size=(8, 3)), rng.normal(size=8)",
    """
    mu = X @ w
    sigma = np.exp(log_sigma)
    r = (y - mu) / sigma
    E = np.sum(0.5 * r**2 + np.log(sigma))
    """,
    """
    dr = r
    dsigma = len(y) / sigma - np.sum(dr * r) / sigma
    dlog_sigma = dsigma * sigma
    dmu = -dr / sigma
    dw = X.T @ dmu
    """,
    [
        ("sigma", "missing_path", "len(y) / sigma ", ""),
        ("sigma", "wrong_reduction", "len(y) / sigma", "1 / sigma"),
        ("sigma", "flipped_sign", "- np.sum", "+ np.sum"),
        ("log_sigma", "missing_slope", "dsigma * sigma", "dsigma"),
        ("mu", "flipped_sign", "-dr / sigma", "dr / sigma"),
        ("mu", "wrong_operand", "-dr / sigma", "-dr"),
        ("mu", "wrong_operand", "-dr / sigma", "-dr / sigma**2"),
    ],
)

FACTORISATION = Exercise(
    "matrix factorisation",
    {"U": (4, 3), "V": (5, 3)},
    "i, j, R = rng.integers(0, 4, 9), rng.integers(0, 5, 9), rng.normal(size=9)",
    """
    guess = (U[i] * V[j]).sum(axis=1)
    E = ((guess - R) ** 2).sum() + 0.1 * (U * U).sum() + 0.1 * (V * V).sum()
    """,
    """
    dguess = 2 * (guess - R)
    dV = 0.2 * V
    np.add.at(dV, j, dguess[:, None] * U[i])
    dU = 0.2 * U
    np.add.at(dU, i, dguess[:, None] * V[j])
    """,
    [
        ("U", "repeated_index", "np.add.at(dU, i, dguess[:, None] * V[j])",
            "dU[i] += dguess[:, None] * V[j]"),
        ("V", "wrong_operand", "* U[i]", "* V[j]"),
        ("V", "missing_path", "0.2 * V", "0 * V"),
        ("U", "missing_factor_2", "0.2 * U", "0.1 * U"),
        ("guess", "flipped_sign", "guess - R", "R - guess"),
    ],
)

LOGISTIC = Exercise(
    "logistic regression with binary cross-entropy",
    {"w": (4,), "b": None},
    "X, y = rng.normal(size=(9, 4)), rng.integers(0, 2, 9) * 1.0",
    """
    z = X @ w + b
    p = sigmoid(z)
    E = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
    """,
    """
    dp = (-y / p + (1 - y) / (1 - p)) / len(y)
    dz = dp * p * (1 - p)
    dw = X.T @ dz
    db = dz.sum()
    """,
    [
        ("p", "flipped_sign", "+ (1 - y)", "- (1 - y)"),
        ("p", "missing_path", " + (1 - y) / (1 - p)", ""),
        ("p", "missing_mean", " / len(y)", ""),
        ("p", "wrong_slope", "(-y / p + (1 - y) / (1 - p))", "(p - y)"),
        ("b", "wrong_reduction", "dz.sum()", "dz"),
        ("b", "extra_mean", "dz.sum()", "dz.mean()"),
    ],
)

HEADS = Exercise(
    "cosine scores and a softmax written out",
    {"A": (4, 3), "B": (5, 3)},
    "y = rng.integers(0, 5, 4); Y = np.eye(5)[y]",
    """
    length = np.sqrt((A**2).sum(axis=1, keepdims=True))
    unit = A / length
    s = unit @ B.T / 0.2
    e = np.exp(s - s.max(axis=1, keepdims=True))
    p = e / e.sum(axis=1, keepdims=True)
    E = -(Y * np.log(p)).sum() / 4
    """,
    """
    ds = (p - Y) / 4
    dB = ds.T @ unit / 0.2
    dunit = ds @ B / 0.2
    dA = (dunit - unit * (dunit * unit).sum(axis=1, keepdims=True)) / length
    """,
    [
        ("s", "diagonal_only", "(p - Y)", "-Y * (1 - p)"),
        ("s", "flipped_sign", "(p - Y)", "(Y - p)"),
        ("s", "missing_path", "(p - Y)", "p"),
        ("s", "missing_mean", " / 4", ""),
        ("B", "constant_factor", " / 0.2", ""),
        ("B", "wrong_operand", "ds.T @ unit", "ds.T @ A"),
        ("A", "diagonal_only", "(dunit * unit).sum(axis=1, keepdims=True)", "dunit * unit"),
        ("A", "wrong_operand", " / length", ""),
    ],
)
# fmt: on

EXERCISES = [GRU, CONVOLUTION, RESIDUAL, TIED, GAUSSIAN, FACTORISATION, LOGISTIC, HEADS]
