import autograd_lite as ag


def check_attention(student, rng):
    Q, K, V = rng.normal(size=(4, 3)), rng.normal(size=(5, 3)), rng.normal(size=(5, 2))
    pair = student.attention_forward, student.attention_backward
    return ag.check_layer(*pair, Q, K, V, reference=ag.scaled_dot_product_attention)
