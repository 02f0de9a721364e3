"""Holds the mock of GitHub to the schemas that GitHub publishes."""

import json
from functools import cache
from pathlib import Path

import graphql
from openapi_schema_validator import OAS30Validator

FOLDER = Path(__file__).parents[2] / ".cache" / "github"
SITES = ("api.github.com", "ghes-3.17")
_EMPTY = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def graphql_schema():
    graphql.GraphQLInt.coerce_output_value = graphql.GraphQLInt.serialize = int  # Over 32 bits.
    loaded = json.loads((FOLDER / "schema.json").read_bytes())
    return graphql.build_client_schema(loaded.get("data", loaded), assume_valid=True)


@cache
def rest_schema(site):
    return RestSchema(json.loads((FOLDER / f"{site}.json").read_bytes()))


class RestSchema:
    def __init__(self, document):
        self._document = document

    def check(self, template, call, status, body):
        """Gives the body, with every other field that GitHub would send."""
        operation = self._document["paths"][template][call.method.lower()]
        parameters = {p["name"]: p for p in map(self._resolved, operation.get("parameters", []))}
        for name, value in call.query.items():
            self._whole(parameters[name]["schema"], int(value) if value.isdigit() else value)
        if call.fields is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            assert self._whole(schema, call.fields) == call.fields, "A required field is missing."
        content = self._resolved(operation["responses"][str(status)]).get("content")
        return self._whole(content["application/json"]["schema"], body) if content else body

    def _whole(self, schema, value):
        whole = self._filled(schema, value)
        OAS30Validator({**schema, "components": self._document["components"]}).validate(whole)
        return whole

    def _filled(self, schema, value=...):
        """A KeyError names a field that the schema lacks, which a validator would let pass."""
        schema = self._resolved(schema)
        if value is ...:
            if schema.get("nullable") and not {"enum", "oneOf", "anyOf"} & {*schema}:
                return None
            value = schema["enum"][0] if "enum" in schema else _EMPTY.get(schema.get("type"), {})
        if parts := schema.get("allOf"):
            parts = [*map(self._resolved, parts)]
            schema = {
                "properties": {k: v for p in parts for k, v in p.get("properties", {}).items()},
                "required": [name for part in parts for name in part.get("required", [])],
            }
        if "properties" not in schema and (options := schema.get("oneOf") or schema.get("anyOf")):
            return self._one_of(options, value)
        if isinstance(value, list):
            return [self._filled(schema["items"], each) for each in value]
        if isinstance(value, dict):
            given = dict.fromkeys(schema.get("required", ()), ...) | value
            return {name: self._filled(schema["properties"][name], v) for name, v in given.items()}
        return value

    def _one_of(self, options, value):
        problems = []
        for option in options:
            try:
                return self._whole(option, value)
            except Exception as problem:
                problems.append(problem)
        raise ExceptionGroup(f"No shape fits {value}", problems)

    def _resolved(self, part):
        while "$ref" in part:
            _, _, kind, name = part["$ref"].split("/")
            part = self._document["components"][kind][name]
        return part
