"""Prints the four best ways to go on with a text, by beam search."""

import sys

import octavo

with octavo.Engine(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct") as engine:
    for answer in engine.beam_search("The best thing about a library is", beams=4, max_tokens=12):
        print(f"{answer.score:.3f} {answer.text!r}")
