"""The worker's log on standard error, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from aiokafka.errors import KafkaError


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def _worth_showing(record: logging.LogRecord) -> bool:
    """A write that was given up, and reported so, fails once more inside aiokafka, with a long traceback."""
    error = record.exc_info and record.exc_info[1]
    return not (isinstance(error, KafkaError) and str(record.msg).startswith("Future exception was never"))


def configure(log_format: str, log_level: str) -> None:
    """Send coderung's log from `log_level` up, and libraries' warnings, through one handler."""
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(JsonFormatter() if log_format == "json" else text)
    # Below warnings, Faust and aiokafka log the messages that they carry.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("asyncio").addFilter(_worth_showing)
    logging.captureWarnings(True)
    own = logging.getLogger("coderung")
    own.handlers.clear()
    own.propagate = True
    own.setLevel(log_level.upper())
