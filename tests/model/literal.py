"""The published method, written as slowly and as literally as can be."""

import math
from collections import Counter, defaultdict

WEIGHTS = {"one": lambda n: 1, "tanh": math.tanh, "sqrt": lambda n: n / math.sqrt(1 + n * n)}


def algebraic(x, y):
    return x * y


def hamacher(x, y, p):
    return 0 if p == x == y == 0 else x * y / (p + (1 - p) * (x + y - x * y))


def sine(x, y):
    return 2 / math.pi * math.asin(min(1, max(math.sin(math.pi * x / 2) + math.sin(math.pi * y / 2) - 1, 0)))


def dombi(x, y, p):
    return 0 if x == 0 or y == 0 else 1 / (1 + (((1 - x) / x) ** p + ((1 - y) / y) ** p) ** (1 / p))


TNORMS = {each.__name__: each for each in (algebraic, hamacher, sine, dombi)}


def features(text):
    words = text.split()
    pairs = {("pair", *words[at : at + 2]) for at in range(len(words) - 1)}
    return {("word", word) for word in words} | pairs | ({("whole", *words)} if words else set())


def reliabilities(labels, text, settings):
    """Each class's highest reliability over the text's features."""
    counts, classes = defaultdict(Counter), len({label.code for label in labels})
    for label in labels:
        for feature in features(label.text):
            counts[feature][label.code] += 1
    highest = {}
    for feature in features(text) & counts.keys():
        n = sum(counts[feature].values())
        p = {code: count / n for code, count in counts[feature].items()}
        kept = sorted(p, key=lambda code: (-p[code], code))[: settings.kept]
        if settings.measure == "coefficient":
            measure = sum(value**2 for value in p.values())
        else:
            measure = 1 if classes == 1 else max(0, 1 + sum(p[k] * math.log(p[k], classes) for k in kept))
        for code in kept:
            combined = TNORMS[settings.tnorm](p[code], measure, **settings.of("tnorm"))
            highest[code] = max(highest.get(code, 0), WEIGHTS[settings.weight](n) * combined)
    return highest


def best_level(probabilities, parents):
    """Carlotto's code, from each class's probability and each code's parent."""

    def mass(code):
        return probabilities.get(code, 0) + sum(mass(child) for child in parents if parents[child] == code)

    at, product, support, merits = None, 1, 1, []
    while children := sorted(code for code in parents if parents[code] == at):
        likeliest = max(children, key=mass)
        if mass(likeliest) == 0:
            break
        product *= mass(likeliest) / (1 if at is None else mass(at))
        support /= len(children)
        at = likeliest
        merits.append((round(1 - product + support, 9), -len(merits), at))
    return min(merits)[2] if merits else None
