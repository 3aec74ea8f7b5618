"""The variants that protobuf's JSON allows: two spellings of each key, enums as numbers, integers as strings."""

import functools
from collections.abc import Sequence

from pytest_replay.formats.values import Json

_TYPES = ("TYPE_UNSPECIFIED", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL")
_COUNTS = {"minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"}


@functools.lru_cache(maxsize=512)
def _camel(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(word.capitalize() for word in rest)


def fields(message: Json) -> dict[str, Json]:
    """A message's set fields, in camel case. Values stay as they are: they may be the application's data."""
    return {_camel(key): value for key, value in (message or {}).items() if value is not None}


def repeated(value: Json) -> list[Json]:
    """A repeated field, of which a single item may stand alone."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def enum(value: Json, names: Sequence[str]) -> str:
    """An enum's name, given the `names` of its first numbers."""
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else str(value).upper()


def json_schema(schema: Json) -> Json:
    """Standard JSON Schema for Gemini's OpenAPI-like `Schema`."""
    if not isinstance(schema, dict):
        return schema
    given = fields(schema)
    result: dict[str, Json] = {}
    for key, value in given.items():
        match key:
            case "type":
                kinds = [enum(kind, _TYPES).lower() for kind in repeated(value)]
                if kinds != ["type_unspecified"]:
                    result["type"] = kinds if isinstance(value, list) else kinds[0]
            case "properties":
                order = [name for name in given.get("propertyOrdering", ()) if name in value]
                result[key] = {name: json_schema(value[name]) for name in dict.fromkeys([*order, *value])}
            case "defs" | "$defs":
                result["$defs"] = {name: json_schema(inner) for name, inner in value.items()}
            case "ref" | "$ref":
                result["$ref"] = value.replace("#/defs/", "#/$defs/")
            case "items" | "additionalProperties":
                result[key] = json_schema(value)
            case "anyOf" | "oneOf" | "allOf" | "prefixItems":
                result[key] = [*map(json_schema, value)]
            case "example":
                result["examples"] = [value]
            case "nullable" | "propertyOrdering":
                pass
            case _:
                result[key] = int(value) if key in _COUNTS else value
    if result.get("format") == "enum":
        del result["format"]
    if "enum" in result and result.get("type") in ("integer", "number"):
        result["enum"] = [*map(_number, result["enum"])]  # Gemini spells every enum in strings
    return _or_null(result) if given.get("nullable") else result


def _number(value: Json) -> Json:
    if not isinstance(value, str):
        return value
    try:
        return int(value) if value.lstrip("-").isdigit() else float(value)
    except ValueError:
        return value


def _or_null(schema: dict[str, Json]) -> dict[str, Json]:
    null = {"type": "null"}
    if "$ref" in schema:
        schema["anyOf"] = [{"$ref": schema.pop("$ref")}]
    if "anyOf" in schema and null not in schema["anyOf"]:
        schema["anyOf"] = [*schema["anyOf"], null]
    if "type" in schema and "null" not in repeated(schema["type"]):
        schema["type"] = [*repeated(schema["type"]), "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema
