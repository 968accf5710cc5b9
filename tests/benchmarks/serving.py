"""Open a model file and code a file of texts, in a process that holds nothing else.

Prints the seconds until the first result, and the texts a second over the first half and over the second.
"""

import sys
import time
from pathlib import Path

BATCH = 5_000

if __name__ == "__main__":
    started = time.perf_counter()
    from coderung import Model

    model = Model.load(sys.argv[1])
    model.code("ready")
    print(time.perf_counter() - started)
    texts = Path(sys.argv[2]).read_text(encoding="utf-8").splitlines()
    for half in (texts[: len(texts) // 2], texts[len(texts) // 2 :]):
        started = time.perf_counter()
        for at in range(0, len(half), BATCH):
            model.code(half[at : at + BATCH])
        print(len(half) / (time.perf_counter() - started))
