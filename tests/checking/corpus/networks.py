"""Layers of neurons, and scalar expressions."""

from .exercise import Exercise

# fmt: off
SIGMOID_ROWS = Exercise(
    "sigmoid network, samples as rows",
    {"W1": (4, 6), "b1": (4,), "W2": (3, 4), "b2": (3,)},
    "x, y = rng.normal(size=(5, 6)), rng.random((5, 3))",
    """
    z1 = x @ W1.T + b1
    a1 = sigmoid(z1)
    z2 = a1 @ W2.T + b2
    a2 = sigmoid(z2)
    E = ((a2 - y) ** 2).sum()
    """,
    """
    da2 = 2 * (a2 - y)
    dz2 = da2 * a2 * (1 - a2)
    dW2 = dz2.T @ a1
    db2 = dz2.sum(axis=0)
    da1 = dz2 @ W2
    dz1 = da1 * a1 * (1 - a1)
    dW1 = dz1.T @ x
    db1 = dz1.sum(axis=0)
    """,
    [
        ("a2", "flipped_sign", "(a2 - y)", "(y - a2)"),
        ("a2", "missing_factor_2", "2 * (a2 - y)", "a2 - y"),
        ("a2", "extra_mean", "2 * (a2 - y)", "2 * (a2 - y) / len(x)"),
        ("z2", "missing_slope", "da2 * a2 * (1 - a2)", "da2"),
        ("z1", "slope_at_activation", "a1 * (1 - a1)", "sigmoid(a1) * (1 - sigmoid(a1))"),
        ("z1", "wrong_slope", "a1 * (1 - a1)", "z1 * (1 - z1)"),
        ("z1", "wrong_slope", "a1 * (1 - a1)", "a1 * (1 - a1) * z1"),
        ("z2", "wrong_slope", "a2 * (1 - a2)", "sigmoid(z2)"),
        ("b1", "missing_slope", "db1 = dz1", "db1 = da1"),
        ("b2", "wrong_reduction", "dz2.sum(axis=0)", "dz2.sum(axis=1)"),
        ("b1", "wrong_reduction", "dz1.sum(axis=0)", "dz1"),
        ("b1", "wrong_reduction", "dz1.sum(axis=0)", "np.sum(dz1)"),
        ("b2", "extra_mean", "dz2.sum(axis=0)", "dz2.mean(axis=0)"),
        ("W1", "transposed_gradient", "dz1.T @ x", "x.T @ dz1"),
        ("W2", "wrong_operand", "dz2.T @ a1", "dz2.T @ z1"),
        ("a1", "rashid_shortcut", "dz2 @ W2", "da2 @ W2"),
        ("a1", "updated_weights", "dz2 @ W2", "dz2 @ (W2 - 0.5 * dW2)"),
        ("W2", "constant_factor", "dz2.T @ a1", "0.03 * dz2.T @ a1"),
    ],
)

TANH_COLUMNS = Exercise(
    "tanh network, samples as columns",
    {"W1": (4, 3), "b1": (4, 1), "W2": (4, 4), "b2": (4, 1), "W3": (1, 4), "b3": (1, 1)},
    "m = 7; X, Y = rng.normal(size=(3, m)), rng.integers(0, 2, (1, m)) * 1.0",
    """
    Z1 = W1 @ X + b1
    A1 = np.tanh(Z1)
    Z2 = W2 @ A1 + b2
    A2 = np.tanh(Z2)
    Z3 = W3 @ A2 + b3
    A3 = sigmoid(Z3)
    E = -np.sum(Y * np.log(A3) + (1 - Y) * np.log(1 - A3)) / m
    """,
    """
    dZ3 = (A3 - Y) / m
    dW3 = dZ3 @ A2.T
    db3 = np.sum(dZ3, axis=1, keepdims=True)
    dZ2 = W3.T @ dZ3 * (1 - A2**2)
    dW2 = dZ2 @ A1.T
    db2 = np.sum(dZ2, axis=1, keepdims=True)
    dZ1 = W2.T @ dZ2 * (1 - A1**2)
    dW1 = dZ1 @ X.T
    db1 = np.sum(dZ1, axis=1, keepdims=True)
    """,
    [
        ("Z3", "missing_mean", "(A3 - Y) / m", "A3 - Y"),
        ("Z3", "wrong_slope", "(A3 - Y) / m", "(A3 - Y) * A3 * (1 - A3) / m"),
        ("W2", "extra_mean", "dZ2 @ A1.T", "1 / m * dZ2 @ A1.T"),
        ("Z2", "extra_mean", "W3.T @ dZ3", "1 / m * W3.T @ dZ3"),
        ("Z2", "wrong_slope", "(1 - A2**2)", "A2 * (1 - A2)"),
        ("Z1", "wrong_slope", "(1 - A1**2)", "(1 - Z1**2)"),
        ("Z1", "wrong_slope", "(1 - A1**2)", "(1 - A1) ** 2"),
        ("Z2", "slope_at_activation", "(1 - A2**2)", "(1 - np.tanh(A2) ** 2)"),
        ("Z2", "missing_slope", " * (1 - A", " + 0 * (1 - A"),
        ("Z1", "untransposed_weights", "W2.T @ dZ2", "W2 @ dZ2"),
        ("W2", "transposed_gradient", "dZ2 @ A1.T", "A1 @ dZ2.T"),
        ("W2", "wrong_operand", "dZ2 @ A1.T", "dZ2 @ A2.T"),
        ("b2", "wrong_reduction", "np.sum(dZ2, axis=1", "np.sum(dZ2, axis=0"),
    ],
)

SIGMOID_COLUMNS = Exercise(
    "sigmoid network written out, samples as columns",
    {"W1": (5, 3), "W2": (2, 5)},
    "X, Y = rng.normal(size=(3, 6)), rng.random((2, 6))",
    """
    Z1 = W1 @ X
    A1 = 1 / (1 + np.exp(-Z1))
    Z2 = W2 @ A1
    A2 = 1 / (1 + np.exp(-Z2))
    E = np.mean((Y - A2) ** 2)
    """,
    """
    dZ2 = -2 * (Y - A2) / Y.size * A2 * (1 - A2)
    dW2 = dZ2 @ A1.T
    dZ1 = (W2.T @ dZ2) * A1 * (1 - A1)
    dW1 = dZ1 @ X.T
    """,
    [
        ("Z2", "flipped_sign", "-2 * (Y", "2 * (Y"),
        ("Z2", "missing_mean", " / Y.size", ""),
        ("Z2", "missing_mean", "Y.size", "Y.shape[1]"),
        ("Z1", "missing_slope", " * A1 * (1 - A1)", ""),
        ("Z1", "slope_at_activation", "A1 * (1 - A1)", "sigmoid(A1) * sigmoid(-A1)"),
        ("Z1", "untransposed_weights", "W2.T", "W2.reshape(5, 2)"),
    ],
)

TANH_ROWS = Exercise(
    "tanh network with an L2 penalty, samples as rows",
    {"W1": (3, 5), "b1": (5,), "W2": (5, 4), "b2": (4,)},
    "n, lam = 6, 0.03; X, Y = rng.normal(size=(n, 3)), rng.normal(size=(n, 4))",
    """
    h = np.tanh(X @ W1 + b1)
    out = h @ W2 + b2
    penalty = lam * (np.sum(W1**2) + np.sum(W2**2))
    E = 0.5 * np.sum((out - Y) ** 2) / n + penalty
    """,
    """
    dout = (out - Y) / n
    dW2 = h.T @ dout + 2 * lam * W2
    db2 = dout.sum(axis=0)
    dh = dout @ W2.T
    pre = dh * (1 - h * h)
    dW1 = X.T @ pre + 2 * lam * W1
    db1 = pre.sum(axis=0)
    """,
    [
        ("W2", "missing_path", "2 * lam", "0"),
        ("W1", "missing_path", " + 2 * lam * W1", ""),
        ("W2", "missing_factor_2", "2 * lam", "lam"),
        ("W2", "flipped_sign", "+ 2 * lam", "- 2 * lam"),
        ("W2", "extra_mean", "2 * lam", "2 * lam / n"),
        ("W2", "constant_factor", "2 * lam", "2"),
        ("out", "constant_factor", "(out - Y) / n", "2 * (out - Y) / n"),
        ("W1", "wrong_slope", "(1 - h * h)", "(1 - h)"),
        ("b1", "missing_slope", "pre.sum", "dh.sum"),
    ],
)

SOFTMAX = Exercise(
    "ReLU network, softmax and cross-entropy",
    {"W1": (4, 7), "b1": (7,), "W2": (7, 3), "b2": (3,)},
    "n = 5; X, y = rng.normal(size=(n, 4)), rng.integers(0, 3, n); Y = np.eye(3)[y]",
    """
    z = X @ W1 + b1
    h = np.maximum(0, z)
    scores = h @ W2 + b2
    p = softmax(scores)
    E = -np.mean(np.log(p[np.arange(n), y]))
    """,
    """
    dp = -Y / p / n
    dscores = p * (dp - (dp * p).sum(axis=1, keepdims=True))
    dW2 = h.T @ dscores
    db2 = dscores.sum(axis=0)
    dh = dscores @ W2.T
    dz = dh * (z > 0)
    dW1 = X.T @ dz
    db1 = dz.sum(axis=0)
    """,
    [
        ("p", "missing_mean", "-Y / p / n", "-Y / p"),
        ("p", "flipped_sign", "-Y / p", "Y / p"),
        ("p", "missing_slope", "-Y / p / n", "-Y / n"),
        ("scores", "diagonal_only", "(dp - (dp * p).sum(axis=1, keepdims=True))", "(1 - p) * dp"),
        ("scores", "wrong_reduction", "(dp * p).sum(axis=1", "(dp * p).sum(axis=0"),
        ("scores", "missing_slope", "p * (dp - (dp * p).sum(axis=1, keepdims=True))", "dp"),
        ("z", "missing_slope", "dh * (z > 0)", "dh * (h >= 0)"),
        ("z", "wrong_slope", "dh * (z > 0)", "dh * h"),
        ("z", "wrong_slope", "dh * (z > 0)", "dh * (dh > 0)"),
        ("z", "wrong_slope", "(z > 0)", "(z < 0)"),
        ("W1", "missing_slope", "X.T @ dz", "X.T @ dh"),
    ],
)

EXPRESSION = Exercise(
    "scalar expression",
    dict.fromkeys("xyw"),
    "",
    """
    s = sigmoid(y)
    top = x + s
    u = x * w
    q = u + y
    bottom = q**3 + np.cos(x)
    E = top / bottom
    """,
    """
    dtop = 1 / bottom
    dbottom = -top / bottom**2
    dq = dbottom * 3 * q**2
    du = dq
    dw = du * x
    ds = dtop
    dx = dtop + du * w - dbottom * np.sin(x)
    dy = dq + ds * s * (1 - s)
    """,
    [
        ("bottom", "flipped_sign", "-top /", "top /"),
        ("bottom", "wrong_operand", "-top / bottom**2", "-1 / bottom**2"),
        ("bottom", "wrong_operand", "-top / bottom**2", "-top / bottom"),
        ("q", "wrong_slope", "3 * q**2", "3 * q**3"),
        ("q", "constant_factor", "3 * q**2", "q**2"),
        ("w", "wrong_operand", "du * x", "du * w"),
        ("x", "missing_path", "dtop + du * w", "du * w"),
        ("x", "missing_path", " + du * w - dbottom * np.sin(x)", ""),
        ("x", "flipped_sign", "- dbottom * np.sin", "+ dbottom * np.sin"),
        ("y", "missing_path", "dq + ds", "ds"),
        ("y", "wrong_slope", "s * (1 - s)", "y * (1 - y)"),
    ],
)
# fmt: on

EXERCISES = [SIGMOID_ROWS, TANH_COLUMNS, SIGMOID_COLUMNS, TANH_ROWS, SOFTMAX, EXPRESSION]
