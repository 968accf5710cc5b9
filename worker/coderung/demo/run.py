"""Starting the demo's Kafka and worker, and ending them however the demo ends."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from coderung.config import FILE_VARIABLE, PREFIX, Config, load
from coderung.demo.sample import Sample
from coderung.demo.story import Story
from coderung.demo.view import open_view
from coderung.errors import CoderungError
from coderung.stream import guardian
from coderung.stream.live import LiveModel
from coderung.stream.local import HOST, LocalKafka, free_port
from coderung.stream.topics import Topics, ensure
from coderung.web.config import address

START_SECONDS = 300
# Higher than the default, so that a visitor to the desk soon meets an audit.
AUDIT_RATE = 0.05


def run(count: int | None) -> None:
    sample = Sample()
    with ExitStack() as stack:
        _say("Starting a local Kafka...")
        kafka = stack.enter_context(LocalKafka(mirror=load().maven_mirror))
        # None of the user's settings: they may name a real cluster, its tokens and its webhooks.
        config = Config.model_validate({"broker": kafka.address})
        _say("Starting a worker...")
        worker = stack.enter_context(_worker(config, kafka.folder / "worker.log"))
        asyncio.run(ensure(config, *Topics(config).all))
        worker.wait_until_listening()
        _say(f"Learning {len(sample.labels):,} labelled diary entries...")
        with LiveModel(config) as model:
            model.change(labels=sample.labels, scheme=sample.scheme)
        view = stack.enter_context(open_view(f"http://{HOST}:{worker.port}/review", kafka.address))

        def check() -> None:
            worker.check()
            if not kafka.running:
                raise kafka.failure("has stopped")

        asyncio.run(Story(config, sample, view, count).play(check))


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class _Worker:
    def __init__(self, process: subprocess.Popen[bytes], port: int, log: Path) -> None:
        self.port = port
        self._process = process
        self._log = log

    def check(self) -> None:
        if self._process.poll() is not None:
            last_words = self._log.read_text("utf-8", "replace").splitlines()[-10:]
            raise CoderungError("\n  ".join(["the demo's worker has stopped:", *last_words]))

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            with socket.socket() as probe:
                if not probe.connect_ex((HOST, self.port)):
                    return
            time.sleep(0.1)
        raise CoderungError(f"the demo's worker did not start within {START_SECONDS} s.")


@contextmanager
def _worker(config: Config, log: Path) -> Iterator[_Worker]:
    port, broker = _free(address(config.http)[1]), str(config.broker)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    environment |= {FILE_VARIABLE: os.devnull, f"{PREFIX}AUDIT_RATE": str(AUDIT_RATE)}
    serve = [sys.executable, "-P", "-m", "coderung", "serve", "--broker", broker, "--http", f"{HOST}:{port}"]
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", guardian.__file__, str(log), *serve],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )
    try:
        yield _Worker(process, port, log)
    finally:
        process.communicate(b"kill\n")


def _free(port: int) -> int:
    """That port, unless it is taken."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return free_port()
    return port
