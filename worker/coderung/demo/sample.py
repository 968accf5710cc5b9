"""The built-in sample: entries of a household spending diary, under part of COICOP 2018.

The entries are model-written and model-labelled, so they show how coderung behaves and say nothing of
its accuracy. The codes and titles are those of the United Nations Statistics Division.
"""

from pathlib import Path

DIARY = Path(__file__).with_name("diary.csv")
SCHEME = Path(__file__).with_name("scheme.csv")
