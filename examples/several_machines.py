"""Share each batch among MPI ranks: `mpiexec -n 2 python examples/several_machines.py`.

Every rank holds the whole model, finds the gradient of its share, and steps by the sum of them all.
"""

import numpy as np
from common import command_line, digits
from mpi4py import MPI

import autograd_lite as ag
import nn


def train(x, labels, epochs, batch_size, world):
    # The same seeds give every rank the same weights and the same order.
    model = nn.MLP([x.shape[1], 32, 10], activation="tanh", seed=0)
    params, shuffler = model.parameters(), np.random.default_rng(0)
    optimizer = nn.SGD(params, 0.1, momentum=0.9)

    @ag.jit
    def gradient_of_sum(x, labels):
        nn.cross_entropy(model(x), labels, reduction="sum").backward()
        gradient = np.concatenate([p.grad for p in params], axis=None)
        optimizer.zero_grad()
        return gradient

    ends = np.cumsum([p.size for p in params])
    for _ in range(epochs):
        order = shuffler.permutation(len(x))
        for batch in np.split(order, range(batch_size, len(x), batch_size)):
            mine = batch[world.rank :: world.size]
            total = gradient_of_sum(x[mine], labels[mine])
            # Sums combine rightly even if the shares are uneven or empty, which means would not.
            world.Allreduce(MPI.IN_PLACE, total, MPI.SUM)
            for p, part in zip(params, np.split(total / len(batch), ends[:-1]), strict=True):
                p.grad = part.reshape(p.shape)
            optimizer.step()
            optimizer.zero_grad()
    return model


if __name__ == "__main__":
    parser = command_line(__doc__, data=True, epochs=5)
    parser.add_argument("--batch-size", type=int, default=64)
    options, world = parser.parse_args(), MPI.COMM_WORLD
    training, (x_test, test_labels) = digits(options.data)
    model = train(*training, options.epochs, options.batch_size, world)
    if world.rank == 0:
        nn.save(options.out / "several_machines.safetensors", model)
        accuracy = nn.accuracy(model.predict(x_test), test_labels)
        print(f"Test accuracy with {world.size} ranks: {accuracy:.1%}")
