"""The built-in parts. They register exactly as a third party's do."""

from coderung.hookspecs import Register, hookimpl
from coderung_plugins import embeddings, formulas, selectors, sudachi, tokenizers


@hookimpl
def register_tokenizers(register: Register) -> None:
    register("unicode", tokenizers.unicode)
    register("sudachi", sudachi.sudachi)


@hookimpl
def register_measures(register: Register) -> None:
    register("coefficient", formulas.partition_coefficient)
    register("entropy", formulas.partition_entropy)


@hookimpl
def register_tnorms(register: Register) -> None:
    register("algebraic", formulas.algebraic)
    register("hamacher", formulas.hamacher)
    register("sine", formulas.sine)
    register("dombi", formulas.dombi)


@hookimpl
def register_weights(register: Register) -> None:
    register("one", formulas.one)
    register("tanh", formulas.tanh)
    register("sqrt", formulas.sqrt)


@hookimpl
def register_selectors(register: Register) -> None:
    register("confident", selectors.confident)
    register("leaf", selectors.leaf)
    register("carlotto", selectors.carlotto)


@hookimpl
def register_embedders(register: Register) -> None:
    register("onnx", embeddings.onnx)
