"""The same labels and rows under other settings."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import msgspec

from coderung.errors import PluginError
from coderung.evaluation.figures import Evaluation, evaluate
from coderung.evaluation.shares import Share
from coderung.model.coder import Coder
from coderung.model.settings import NO_EMBEDDER, PRESETS, Settings
from coderung.registry import Value, installed

FORMULAS = ("measure", "tnorm", "weight")


class Trial(msgspec.Struct, frozen=True):
    """One choice of measure, t-norm and weight.

    `paper` and `learnt` give, for that scorer, how often the true code is within 1, 2, ... candidates.
    """

    settings: dict[str, Value]
    chosen: bool
    """Whether the model has these three parts."""
    paper: list[Share] = []
    learnt: list[Share] = []
    problem: str | None = None
    """Why these parts could not be tried."""


def evaluate_under(
    coder: Coder, settings: Settings, texts: Sequence[str], codes: Sequence[str]
) -> Evaluation:
    """Evaluate the model as `coderung settings` would leave it, and then put it back as it was."""
    original = coder.setup
    try:
        if settings != original.settings:
            coder.adopt(coder.fitting(settings=settings, force=False)())
        return evaluate(coder, texts, codes)
    finally:
        coder.adopt(original)


def compare_selectors(coder: Coder, texts: Sequence[str], codes: Sequence[str]) -> dict[str, Evaluation]:
    """`confident` beside `carlotto`, and beside the model's own selector if that is neither."""
    own = coder.setup.settings
    names = dict.fromkeys(["confident", "carlotto", own.selector])
    return {name: evaluate_under(coder, own.changed({"selector": name}), texts, codes) for name in names}


def combinations() -> list[dict[str, str]]:
    """Every choice of an installed measure, t-norm and weight."""
    choices = product(*map(installed().names, FORMULAS))
    return [dict(zip(FORMULAS, names, strict=True)) for names in choices]


def compare_formulas(
    coder: Coder, texts: Sequence[str], codes: Sequence[str], advance: Callable[[int], object] = int
) -> list[Trial]:
    """The source paper's experiment, best first. `advance` counts the rows of each combination.

    A part has the model's parameters if the model uses it, and otherwise its defaults.
    """
    trials = []
    for parts in combinations():
        trials.append(_trial(coder, parts, texts, codes))
        advance(len(texts))
    return sorted(trials, key=lambda trial: [-share.count for share in trial.paper] or [1])


def _trial(coder: Coder, parts: Mapping[str, str], texts: Sequence[str], codes: Sequence[str]) -> Trial:
    own = coder.setup.settings
    settings = own.changed(parts)
    shown = {key: value for key, value in settings.flat().items() if key.partition(".")[0] in FORMULAS}
    paper = {key: PRESETS["paper"][key] for key in ("scorer", "kept")} | {"embedder": NO_EMBEDDER}
    scorers = (
        {"learnt": settings, "paper": settings.changed(paper)}
        if own.scorer == "learnt"
        else {"paper": settings}
    )
    try:
        within = {
            scorer: [rank.within for rank in evaluate_under(coder, tried, texts, codes).candidates]
            for scorer, tried in scorers.items()
        }
    except PluginError as error:
        return Trial(shown, settings == own, problem=str(error))
    return Trial(shown, settings == own, within["paper"], within.get("learnt", []))
