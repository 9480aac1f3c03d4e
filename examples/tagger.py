"""A tagger that reads both ways, for sentences such as "the old man the boats".

There "old" is a noun and "man" a verb, which only the words after them can show.
"""

import numpy as np
from common import command_line, panels, save

import autograd_lite as ag
import nn

TAGS = ["article", "adjective", "noun", "verb"]
QUALITIES = ["old", "young", "rich", "poor", "brave"]  # adjectives, which may serve as nouns
THINGS = ["man", "guard", "train", "watch", "paint", "sail", "houses", "boats"]
ACTIONS = [*THINGS[:6], "guards", "paints", "sails"]
WORDS = sorted({"", "the", *QUALITIES, *THINGS, *ACTIONS})  # the first is the padding
LONGEST, NO_TAG = 7, -100


def phrase(rng):
    quality, thing = rng.choice(QUALITIES), rng.choice(THINGS)
    forms = [(quality, "noun")], [(thing, "noun")], [(quality, "adjective"), (thing, "noun")]
    return [("the", "article"), *forms[rng.integers(3)]]


def encoded(sentences):
    """The numbers of the words and of their tags, padded to one length."""
    words, tags = (
        np.zeros((len(sentences), LONGEST), int),
        np.full((len(sentences), LONGEST), NO_TAG),
    )
    for i, sentence in enumerate(sentences):
        for j, (word, tag) in enumerate(sentence):
            words[i, j], tags[i, j] = WORDS.index(word), TAGS.index(tag)
    return words, tags


class Tagger(nn.Module):
    def __init__(self, bidirectional):
        self.embedding = nn.Embedding(len(WORDS), 8, padding_idx=0)
        self.lstm = nn.LSTM(8, 12, batch_first=True, bidirectional=bidirectional)
        self.head = nn.Linear(24 if bidirectional else 12, len(TAGS))

    def forward(self, words):
        states, _ = self.lstm(self.embedding(words))
        return ag.log_softmax(self.head(states))


if __name__ == "__main__":
    options = command_line(__doc__, epochs=8).parse_args()
    rng = np.random.default_rng(0)
    sentences = [[*phrase(rng), (rng.choice(ACTIONS), "verb"), *phrase(rng)] for _ in range(1200)]
    words, tags = encoded(sentences)
    shown = [text.split() for text in ("the old man the boats", "the old man sails the boats")]

    nn.manual_seed(0)
    figure, rows = panels(2, 2, size=(4.4, 2.3), sharey=True, width_ratios=[5, 6])
    for row, (name, bidirectional) in zip(
        rows, {"forwards": False, "both ways": True}.items(), strict=True
    ):
        model = Tagger(bidirectional)
        history = nn.fit(
            model,
            words[:960],
            tags[:960],
            optimizer=nn.RMSprop(model.parameters()),
            loss=nn.nll_loss,  # which passes over the tags of the padding
            epochs=options.epochs,
            validation=(words[960:], tags[960:]),
        )
        print(f"Reading {name}, it tags {history.val_accuracy[-1]:.1%} of held-out words rightly.")
        for axes, sentence in zip(row, shown, strict=True):
            numbers = [WORDS.index(word) for word in sentence] + [0] * (LONGEST - len(sentence))
            beliefs = np.exp(model.predict([numbers]))[0, : len(sentence)]
            print(
                "  ", *(f"{w}/{TAGS[p.argmax()]}" for w, p in zip(sentence, beliefs, strict=True))
            )
            image = axes.imshow(beliefs.T, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            axes.set_xticks(range(len(sentence)), sentence)
            axes.set_yticks(range(len(TAGS)), TAGS)
            axes.set_title(f"Reading {name}")
    figure.colorbar(image, ax=rows, label="probability of the tag")
    save(figure, options.out, "tagger.png")
