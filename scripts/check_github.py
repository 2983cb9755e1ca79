#!/usr/bin/env python3
"""Holds recorded exchanges between sluice and its fake GitHub against what GitHub publishes.

    check_github.py OCTOKIT_FOLDER EXCHANGES.json

Each GraphQL query must be valid, and its reply must be what the schema makes of the same data. Each REST request and
reply must fit the OpenAPI descriptions of github.com and of the oldest supported Enterprise Server. It prints the
operations that it checked, and exits 1 after listing any problems.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import graphql
import jsonschema

Json = dict[str, Any]
Info = graphql.GraphQLResolveInfo[None]
DESCRIPTIONS = ["api.github.com", "ghes-3.17"]


def check_query(schema: graphql.GraphQLSchema, exchange: Json) -> Iterator[str]:
    document = graphql.parse(exchange["body"]["query"])
    yield from (error.message for error in graphql.validate(schema, document))
    expected = exchange["reply"]["data"]

    def resolve(source: Json, info: Info, **_: object) -> object:
        return source[str(info.path.key)]

    def type_of(value: Json, info: Info, abstract: graphql.GraphQLAbstractType) -> str:
        """Where a reply does not name its type, it is the one that has the most of its fields."""
        if "__typename" in value:
            return str(value["__typename"])
        kinds = schema.get_possible_types(abstract)
        return max(kinds, key=lambda kind: (len(value.keys() & kind.fields.keys()), kind.name in wanted)).name

    wanted = set(re.findall(r"\bon (\w+)", exchange["body"]["query"]))
    result = graphql.execute_sync(
        schema,
        document,
        root_value=expected,
        variable_values=exchange["body"]["variables"],
        field_resolver=resolve,
        type_resolver=type_of,
    )
    yield from (f"{error.message} at {error.path}" for error in result.errors or [])
    if not result.errors and result.data != expected:
        yield f"the schema gives {result.data}, and the fake {expected}"


def with_nulls(node: Json) -> Json:
    """OpenAPI 3.0 says `nullable` where JSON Schema lists a second type."""
    return {"anyOf": [{"type": "null"}, node]} if node.get("nullable") is True else node


def check_call(description: Json, exchange: Json) -> tuple[str, list[str]]:
    def follow(node: Json) -> Json:
        if "$ref" not in node:
            return node
        section, name = node["$ref"].split("/")[2:]
        return dict(description["components"][section][name])

    def misfits(value: object, carrier: Json) -> list[str]:
        if "content" not in carrier:
            return [] if value is None else ["it should have no body"]
        schema = carrier["content"]["application/json"]["schema"]
        validator = jsonschema.Draft4Validator({"allOf": [schema], "components": description["components"]})
        return [f"{error.json_path}: {error.message[:300]}" for error in validator.iter_errors(value)]

    method, path = exchange["method"].lower(), exchange["path"].removeprefix("/api/v3")
    fitting = [
        template
        for template, operations in description["paths"].items()
        if method in operations and re.fullmatch(re.sub(r"\{[\w-]+\}", "[^/]+", template), path)
    ]
    if not fitting:
        return f"{method} {path}", ["there is no such operation"]
    operation = description["paths"][min(fitting, key=lambda template: template.count("{"))][method]
    parameters = {follow(parameter)["name"] for parameter in operation.get("parameters", [])}
    problems = [f"it takes no parameter {name}" for name in exchange["query"] if name not in parameters]
    accepted = follow(operation.get("requestBody", {}))
    problems += misfits(exchange["body"], accepted)
    if "content" in accepted:
        fields = accepted["content"]["application/json"]["schema"]["properties"]
        problems += [f"it takes no field {name}" for name in exchange["body"] if name not in fields]
    response = operation["responses"].get(str(exchange["status"]))
    problems += misfits(exchange["reply"], follow(response)) if response else [f"it never gives {exchange['status']}"]
    return operation["operationId"], problems


def main() -> int:
    octokit, exchanges = Path(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())
    schema = graphql.build_schema((octokit / "graphql-schema/schema.graphql").read_text(), assume_valid=True)
    files = [octokit / f"openapi/generated/{name}.json" for name in DESCRIPTIONS]
    descriptions = [json.loads(file.read_text(), object_hook=with_nulls) for file in files]
    checked: list[tuple[str, list[str]]] = []
    for exchange in exchanges:
        if exchange["path"].endswith("/graphql"):
            name = re.findall(r"^query (\w+)", exchange["body"]["query"], re.M)[0]
            checked.append((name, list(check_query(schema, exchange))))
        elif exchange["path"].startswith("/api/"):
            checked += [check_call(description, exchange) for description in descriptions]
    print(*sorted({name for name, _ in checked}), sep="\n")
    problems = sorted({f"{name}: {problem}" for name, found in checked for problem in found})
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
