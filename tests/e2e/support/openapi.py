"""Checks requests against an OpenAPI description. Usage: openapi.py DESCRIPTION REQUESTS"""

import json
import re
import sys
from pathlib import Path

import jsonschema

description, requests = (json.loads(Path(path).read_text()) for path in sys.argv[1:])
for request in requests:
    method = request["method"].lower()
    operations = [
        methods[method]
        for path, methods in description["paths"].items()
        if method in methods and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", path), request["path"])
    ]
    assert operations, f"no such operation: {request}"
    if request["body"] is not None:
        schema = operations[0]["requestBody"]["content"]["application/json"]["schema"]
        assert set(request["body"]) <= set(schema["properties"]), request
        whole = {**schema, "components": description["components"]}
        jsonschema.validate(request["body"], whole, jsonschema.Draft4Validator)
