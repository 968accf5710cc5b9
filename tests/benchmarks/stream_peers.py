"""Workers as a user would write them without coderung: fastText in Quix Streams, or in a plain Faust agent.

    python -m tests.benchmarks.stream_peers quix|faust BROKER NAME FASTTEXT_MODEL TITLES_JSON

Each writes the fields of coderung's results, at least once, with its framework's default settings.
"""

import json
import sys
from pathlib import Path

from tests.benchmarks.peers import FastText


def coding(model_path, titles_path):
    model, titles = FastText.load(model_path), json.loads(Path(titles_path).read_text("utf-8"))

    def code(description):
        [codes], [probabilities] = model.predict([description["text"]])
        sure = probabilities[0] >= 0.5
        return {
            "id": description["id"],
            "status": "coded" if sure else "review",
            "code": codes[0] if sure else None,
            "title": titles[codes[0]] if sure else None,
            "level": 4 if sure else None,
            "confidence": round(probabilities[0], 6) if sure else None,
            "model": "0123456789abcdef",
            "meta": description.get("meta"),
            "candidates": [
                {"code": code, "probability": probability, "reliability": probability}
                for code, probability in zip(codes, probabilities, strict=True)
            ],
        }

    return code


def quix(broker, name, code):
    from quixstreams import Application

    app = Application(broker, consumer_group=name, auto_offset_reset="earliest", loglevel="WARNING")
    app.dataframe(app.topic(f"{name}.descriptions")).apply(code).to_topic(app.topic(f"{name}.results"))
    app.run()


def faust(broker, name, code):
    from faust import App

    app = App(name, broker=f"kafka://{broker}", web_enabled=False, topic_disable_leader=True)
    results = app.topic(f"{name}.results")

    @app.agent(app.topic(f"{name}.descriptions"))
    async def coder(descriptions):
        async for key, description in descriptions.items():
            await results.send(key=key, value=code(description))

    sys.argv[1:] = ["--datadir", str(Path(sys.argv[-1]).parent), "worker", "--without-web"]
    app.main()


if __name__ == "__main__":
    peer, broker, name, *files = sys.argv[1:]
    {"quix": quix, "faust": faust}[peer](broker, name, coding(*files))
