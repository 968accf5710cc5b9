"""The errors that coderung raises. Each says what is wrong, where, and what to do; none quotes an answer."""


class CoderungError(Exception):
    """The base of every error that coderung raises on purpose."""


class InputError(CoderungError, ValueError):
    """Texts, labels or a table that cannot be used as they are."""


class SchemeError(InputError):
    """A classification that is not a tree, or does not fit the labels."""


class SettingsError(CoderungError, ValueError):
    """An unknown setting, or a value that it cannot take."""


class PluginError(CoderungError):
    """A part that is missing, breaks its laws or raised."""


class FormatError(CoderungError):
    """Stored data that is damaged, or was written by a newer release."""


class BrokerError(CoderungError):
    """Kafka could not be reached, or refused the work."""
