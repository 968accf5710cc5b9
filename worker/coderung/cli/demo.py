"""`coderung demo`."""

import click


@click.command()
@click.option("--count", type=click.IntRange(1), metavar="N", help="End after N results.")
def command(count: int | None) -> None:
    """Watch a household spending diary being coded.

    This starts a local Kafka and a worker, teaches it the built-in sample and streams entries through it.
    The review desk is open meanwhile. Nothing is kept.
    """
    import signal
    from contextlib import suppress

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        from coderung.demo.run import run

        run(count)
