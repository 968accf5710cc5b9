"""The model in format-1.model, which every release must open. `python -m tests.files.stored` wrote it."""

from pathlib import Path

from coderung import Model

FORMAT_1 = Path(__file__).with_name("format-1.model")
SCHEME = [("01", None, "Food"), ("01.1", "01", "Bread"), ("01.2", "01", "Dairy"), ("03", None, "Clothing")]
SETTINGS = {"tnorm": "dombi", "tnorm.p": 3.0, "target_accuracy": 0.9, "candidates": 3}
LABELS = [
    ("a", "rye bread", "01.1"),
    ("b", "bread rolls", "01.1"),
    ("c", "whole milk", "01.2"),
    ("d", "牛乳", "01.2"),
    ("e", "wool jumper", "03"),
    ("f", "groceries", "01"),
]

if __name__ == "__main__":
    model = Model(SCHEME, settings=SETTINGS)
    ids, texts, codes = zip(*LABELS, strict=True)
    model.learn(texts, codes, ids)
    model.save(FORMAT_1)
    FORMAT_1.with_name(f".{FORMAT_1.name}.lock").unlink(missing_ok=True)
