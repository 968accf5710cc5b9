"""What the pages are told about items, decisions and the scheme."""

from typing import Any
from zlib import crc32

from coderung.desk.index import Item
from coderung.desk.records import Decision
from coderung.model.coder import Coder
from coderung.model.explanation import Explanation

View = dict[str, Any]

MOST_CANDIDATES = 5
MOST_REASONS = 2


def item_view(coder: Coder, item: Item) -> View:
    view: View = {"key": item.key, "text": item.text, "answers": item.answers}
    if item.audited is not None:
        # Even a shuffled list would steer the coder, so nothing that the model thinks leaves the worker.
        return view | {"status": "audit", "candidates": []}
    explanation = coder.explain(item.text)
    candidates = [
        {"code": each.code, "probability": each.probability, "why": _reasons(explanation, each.code)}
        for each in explanation.result.candidates[:MOST_CANDIDATES]
    ]
    result = explanation.result
    if result.code is not None and all(result.code != each["code"] for each in candidates):
        view["broader"] = {"code": result.code, "probability": result.confidence}
    return view | {"status": result.status, "candidates": candidates}


def _reasons(explanation: Explanation, code: str) -> list[View]:
    """The features that speak most for a code, whole words before parts, and none that another holds."""
    words = set(explanation.words)
    votes = [
        (feature, vote) for feature in explanation.features for vote in feature.votes if vote.code == code
    ]
    whole = [(feature, vote) for feature, vote in votes if words.issuperset(feature.text.split())]
    reasons: list[View] = []
    for feature, vote in sorted(whole or votes, key=lambda pair: -pair[1].vote):
        if not any(feature.text in reason["text"] or reason["text"] in feature.text for reason in reasons):
            reasons.append({"text": feature.text, "count": vote.count, "of": feature.count})
    return reasons[:MOST_REASONS]


def decision_view(decision: Decision) -> View:
    return {"decision": decision.id} | {
        name: getattr(decision, name) for name in ("code", "title", "by", "at")
    }


def explanation_view(coder: Coder, text: str, settled: Decision | None) -> View:
    explanation, scheme = coder.explain(text), coder.scheme
    return {
        "explanation": explanation,
        "titles": {
            each.code: scheme.titles[scheme.index[each.code]] for each in explanation.result.candidates
        },
        "settled": settled and decision_view(settled),
    }


def scheme_version(coder: Coder) -> str:
    return f"{crc32(coder.scheme.encoded):08x}"


def scheme_view(coder: Coder) -> View:
    return {"version": scheme_version(coder), "rows": coder.scheme.rows(), "open": coder.setup.scheme is None}
