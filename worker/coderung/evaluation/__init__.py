"""A model's quality on labelled data."""

from coderung.evaluation.figures import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
