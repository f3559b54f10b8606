import json
import subprocess

import jsonschema
import pytest
import regex


def search(_validator, pattern, text, _schema):
    """Python's own `re`, which jsonschema uses, has no Unicode properties."""
    if isinstance(text, str) and not regex.search(pattern, text):
        yield jsonschema.ValidationError(f"{text!r} does not match {pattern!r}")


class Grammars:
    """Writes under the grammars of schemas, as schema_probe.cpp describes."""

    def __init__(self, process):
        self.process = process

    def ask(self, texts=(), walks=0, **grammar):
        print(
            json.dumps({**grammar, "texts": list(texts), "walks": walks}), file=self.process.stdin, flush=True
        )
        return json.loads(self.process.stdout.readline())

    def allowed(self, schema, texts):
        reply = self.ask(texts, schema=schema)
        assert "error" not in reply, (schema, reply)
        return reply["allowed"]

    @staticmethod
    def validator(schema):
        text = json.dumps(schema)
        default = jsonschema.Draft7Validator if '"items": [' in text else jsonschema.Draft202012Validator
        kind = jsonschema.validators.validator_for(schema, default=default)
        has_properties = "\\\\p{" in text
        return (jsonschema.validators.extend(kind, {"pattern": search}) if has_properties else kind)(schema)

    def walks(self, schema, count=12, hints=()):
        """The values of random answers, all of which jsonschema finds valid."""
        reply = self.ask(hints, count, schema=schema)
        assert reply.get("walks"), (schema, reply)
        values = [json.loads(text) for text in reply["walks"]]
        for value in values:
            self.validator(schema).validate(value)
        return values


@pytest.fixture(scope="module")
def grammars(build_dir):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([build_dir / "tests/schema_probe"], **pipes) as process:
        yield Grammars(process)
    assert process.returncode == 0
