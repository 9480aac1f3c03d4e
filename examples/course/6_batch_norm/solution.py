import numpy as np


def batch_norm_forward(x, gamma, beta, eps):
    spread = np.sqrt(x.var(axis=0) + eps)
    xhat = (x - x.mean(axis=0)) / spread
    out = gamma * xhat + beta
    return out, (xhat, spread, gamma)


def batch_norm_backward(dout, cache):
    xhat, spread, gamma = cache
    dgamma = (dout * xhat).sum(axis=0)
    dbeta = dout.sum(axis=0)
    dxhat = dout * gamma
    dx = (dxhat - dxhat.mean(axis=0) - xhat * (dxhat * xhat).mean(axis=0)) / spread
    return dx, dgamma, dbeta
