"""Turns each address that schemathesis makes up into the server's own, since it may be called."""

import os
from urllib.parse import urlsplit

import schemathesis

OWN = os.environ["TIDINGS_URL"] + "/healthz"
ADDRESSES = {"host": "127.0.0.1", "url": OWN, "endpoint": OWN, "emailAttachments": [OWN]}


def confine(value: object) -> None:
    if isinstance(value, dict):
        value.update({name: own for name, own in ADDRESSES.items() if value.get(name)})
        if isinstance(value.get("settings"), dict):
            is_smtp = value.get("kind") == "smtp"
            value["settings"] |= {"port": urlsplit(OWN).port} if is_smtp else {"base_url": OWN}
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            confine(inner)


@schemathesis.hook
def before_call(_context: object, case: schemathesis.Case, _arguments: object) -> None:
    confine(case.body)
