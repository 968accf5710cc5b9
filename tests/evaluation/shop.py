"""A model and rows small enough to mark by hand."""

from coderung import Model

SCHEME = [
    ("1", None, "Food"),
    ("1.1", "1", "Milk"),
    ("1.2", "1", "Bread <b>& rolls</b>"),
    ("2", None, "Travel"),
    ("2.1", "2", "Bus"),
    ("2.2", "2", "Train"),
    ("3", None, "Gifts"),
]
LABELS = [("milk", "1.1")] * 5 + [("bread", "1.2")] * 2 + [("bus", "2.1"), ("flowers", "3")]
LABELS += [("fare", "2.1"), ("fare", "2.2")]
# With the paper's scorer and Carlotto's rule, each row gets what its comment says.
ROWS = [
    ("milk", "1.1"),  # 1.1, seen
    ("oat milk", "1.1"),  # 1.1
    ("milk loaf", "1.2"),  # 1.1, which is right at level 1 only
    ("bread", "1"),  # 1.2, seen, which is deeper than the true code
    ("return fare", "2.2"),  # 2, with 2.2 as second candidate
    ("red flowers", "3"),  # 3, a leaf at level 1
    ("zzz", "2.2"),  # unknown
    ("", "1.1"),  # unknown
]
TEXTS, CODES = map(list, zip(*ROWS, strict=True))


def model(scheme=SCHEME, preset="paper", **settings):
    made = Model(scheme, preset=preset, settings=settings)
    made.learn(*zip(*LABELS, strict=True))
    return made
