"""Gets an answer that follows a JSON schema, and one that follows a regular expression."""

import json
import sys

import octavo

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "country": {"type": "string"}},
    "required": ["city", "country"],
}

with octavo.Engine(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-360M-Instruct") as engine:
    chat = engine.conversation()
    place = json.loads(chat.send("Where is the Eiffel Tower?", json_schema=SCHEMA, temperature=0).content)
    print(place["city"], place["country"], sep=", ")
    print(chat.send("In which year was it finished?", regex=r"\d{4}", temperature=0).content)
