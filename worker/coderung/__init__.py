"""A streaming autocoder for surveys: short answers in, codes of a hierarchical classification out."""

from typing import TYPE_CHECKING

from coderung.errors import CoderungError, FormatError, InputError, PluginError, SchemeError, SettingsError

if TYPE_CHECKING:
    from coderung.library import Model
else:

    def __getattr__(name: str) -> type:
        # Imported on first use, so that `coderung --help` does not wait for NumPy and Numba.
        if name != "Model":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from coderung.library import Model

        return Model


__all__ = [
    "CoderungError",
    "FormatError",
    "InputError",
    "Model",
    "PluginError",
    "SchemeError",
    "SettingsError",
]
