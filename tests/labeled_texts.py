"""Generated texts whose words identify their fixer."""

from random import Random


def make_labeled_texts(count, seed):
    """Return `count` texts and their sorted fixers: twelve people, who each use five words of their set."""
    random = Random(seed)
    labels = sorted(index % 12 for index in range(count))
    words = [[f"{consonant}{vowel}{consonant}ing" for vowel in "aeiou"] for consonant in "bcdfghjklmnp"]
    texts = [
        " ".join(random.choices(words[label], k=3) + random.choices(random.choice(words))) for label in labels
    ]
    return texts, [f"dev{label:02}" for label in labels]
