"""Rewrites ../tests/specs from the providers' published specifications.

Usage: trim_specs.py FOLDER, where FOLDER has the files that ../tests/specs/README.md lists.

Each becomes a JSON Schema without prose. An object that lists its fields is closed, so that a
misspelt field fails although the provider would ignore it.
"""

import json
import sys
from pathlib import Path
from typing import Any

import yaml

Schema = dict[str, Any]

FORM = "application/x-www-form-urlencoded"
RULES = "type enum const required pattern minimum maximum minLength maxLength minItems maxItems"


def closed(schema: Schema) -> Schema:
    return {"additionalProperties": False} | schema if schema.get("properties") else schema


def from_openapi(document: Schema, *path: str) -> Schema:
    def follow(steps: list[str]) -> Schema:
        node = document
        for step in steps:
            node = resolved(node)[step]
        return resolved(node)

    def resolved(node: Schema) -> Schema:
        return follow(node["$ref"].split("/")[1:]) if "$ref" in node else node

    def convert(node: Schema) -> Schema:
        node = resolved(node)
        schema = {rule: node[rule] for rule in RULES.split() if rule in node}
        if "properties" in node:
            schema["properties"] = {name: convert(one) for name, one in node["properties"].items()}
        if "items" in node:
            schema["items"] = convert(node["items"])
        if "oneOf" in node:
            schema["oneOf"] = [convert(one) for one in node["oneOf"]]
        # Merged, because closed objects cannot be intersected.
        for part in map(convert, node.get("allOf", [])):
            schema["properties"] = schema.get("properties", {}) | part.get("properties", {})
            schema["required"] = schema.get("required", []) + part.get("required", [])
        return closed(schema)

    return convert(follow(list(path)))


def from_aws(shapes: Schema, name: str) -> Schema:
    shape = shapes[name]
    match shape["type"]:
        case "structure":
            members = shape["members"].items()
            fields = {field: from_aws(shapes, member["shape"]) for field, member in members}
            required = shape.get("required", [])
            return closed({"type": "object", "properties": fields, "required": required})
        case "list":
            return {"type": "array", "items": from_aws(shapes, shape["member"]["shape"])}
        case "string" | "blob":
            names = {"enum": "enum", "min": "minLength", "max": "maxLength"}
            return {"type": "string"} | {
                names[rule]: shape[rule] for rule in names if rule in shape
            }
        case _:
            return {}


def from_discovery(schemas: Schema, node: Schema) -> Schema:
    node = schemas[node["$ref"]] if "$ref" in node else node
    schema = {rule: node[rule] for rule in ("type", "enum") if node.get(rule, "any") != "any"}
    if "properties" in node:
        fields = node["properties"].items()
        schema["properties"] = {name: from_discovery(schemas, one) for name, one in fields}
    for inner in ("items", "additionalProperties"):
        if inner in node:
            schema[inner] = from_discovery(schemas, node[inner])
    return closed(schema)


def main(folder: Path) -> None:
    def read(name: str) -> Any:
        text = (folder / name).read_text()
        return yaml.safe_load(text) if name.endswith(".yml") else json.loads(text)

    def request(name: str, path: str, media: str = "application/json") -> Schema:
        return from_openapi(
            read(name), "paths", path, "post", "requestBody", "content", media, "schema"
        )

    fcm = read("fcm_v1_discovery.json")["schemas"]
    twilio = "/2010-04-01/Accounts/{AccountSid}/Messages.json"
    schemas = {
        "fcm": from_discovery(fcm, fcm["SendMessageRequest"]),
        "resend": request("resend.json", "/emails"),
        "resend-bounce": from_openapi(
            read("resend.json"), "components", "schemas", "EmailBouncedEvent"
        ),
        "sendgrid": request("sendgrid_mail_v3.json", "/v3/mail/send"),
        "ses": from_aws(read("aws_sesv2_send.json")["shapes"], "SendEmailRequest"),
        "twilio": request("twilio_api_v2010_messages.json", twilio, FORM),
        "vonage": request("vonage_sms.yml", "/{format}", FORM),
    }
    for name, schema in schemas.items():
        target = Path(__file__).parent.parent / "tests" / "specs" / f"{name}.json"
        target.write_text(json.dumps(schema, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
