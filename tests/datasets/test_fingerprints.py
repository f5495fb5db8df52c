from random import Random

import numpy as np
import pyarrow as pa

from bugmill.datasets.fingerprints import TextFingerprints


def test_find_near_identical_distinguishes_texts_of_one_template():
    random, template = Random(0), [f"step{number}" for number in range(40)]
    texts = [template + [f"w{random.randrange(10**6)}" for _ in range(40)] for _ in range(2300)]
    texts[2000:2150] = [[*text[:60], "edited", *text[61:]] for text in texts[:150]]
    batch = pa.record_batch({"summary": [""] * len(texts), "description": [" ".join(text) for text in texts]})
    fingerprints = TextFingerprints.from_batches([batch[:1000], batch[1000:]], len(texts))
    assert fingerprints.find_near_identical(np.arange(2000, 2300), np.arange(2000)).tolist() == [
        *range(150),
        *[-1] * 150,
    ]
