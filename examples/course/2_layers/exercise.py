import autograd_lite as ag


def check_affine(student, rng):
    x, W, b = rng.normal(size=(4, 3)), rng.normal(size=(5, 3)), rng.normal(size=5)
    return ag.check_layer(
        student.affine_forward, student.affine_backward, x, W, b, reference=ag.affine
    )


def check_relu(student, rng):
    z = rng.normal(size=(4, 5))
    return ag.check_layer(student.relu_forward, student.relu_backward, z, reference=ag.relu)


check_affine.points = 2
