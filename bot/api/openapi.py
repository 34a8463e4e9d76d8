"""The table of calls, and the OpenAPI document made from it and from the models."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from inspect import getdoc
from typing import Any

from aiohttp import web
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from bot import VERSION
from bot.api.problems import CONTENT_TYPE
from bot.api.schemas import Problem


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    handler: Callable[[web.Request], Awaitable[BaseModel]]
    reply: type[BaseModel]
    status: int = 200
    body: type[BaseModel] | None = None
    query: type[BaseModel] | None = None
    public: bool = False


def document(operations: Sequence[Operation]) -> dict[str, Any]:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Problem, "serialization")]
    models += [(operation.reply, "serialization") for operation in operations]
    models += [(operation.body, "validation") for operation in operations if operation.body]
    references, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")
    by_model = {model: reference for (model, _), reference in references.items()}
    paths: dict[str, dict[str, Any]] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _describe(operation, by_model)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Leeway", "version": VERSION},
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(operation: Operation, schemas: dict[Any, Any]) -> dict[str, Any]:
    def content(model: type[BaseModel], media: str = "application/json") -> dict[str, Any]:
        return {"content": {media: {"schema": schemas[model]}}}

    body = {"requestBody": {"required": True, **content(operation.body)}} if operation.body else {}
    return body | {
        "operationId": operation.handler.__name__,
        "summary": getdoc(operation.handler),
        "security": [] if operation.public else [{"key": []}],
        "parameters": _parameters(operation),
        "responses": {
            str(operation.status): {
                "description": HTTPStatus(operation.status).phrase,
                **content(operation.reply),
            },
            "default": {"description": "A refusal", **content(Problem, CONTENT_TYPE)},
        },
    }


def _parameters(operation: Operation) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    if "{id}" in operation.path:
        found.append({"name": "id", "in": "path", "required": True, "schema": {"type": "string"}})
    if operation.method == "POST":
        found.append(
            {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "maxLength": 255}}
        )
    query = operation.query.model_json_schema()["properties"] if operation.query else {}
    return found + [{"name": name, "in": "query", "schema": schema} for name, schema in query.items()]
