"""The worked example, and then a sigmoid network that learns to read digits."""

import worked_example
from common import command_line, digits

import nn

if __name__ == "__main__":
    worked_example.show(command_line(__doc__).parse_args().out)

    print("\nTraining a 64-64-10 sigmoid network on scikit-learn's digits")
    (x, labels), (x_test, test_labels) = digits()
    model = nn.MLP([64, 64, 10], seed=0)
    optimizer = nn.Adam(model.parameters(), 0.01)
    nn.fit(model, x, nn.one_hot(labels, 10), optimizer=optimizer, epochs=200, seed=0)
    print(f"Test accuracy: {nn.accuracy(model.predict(x_test), test_labels):.1%}")
