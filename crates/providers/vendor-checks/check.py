"""Has other people's libraries verify the signatures in the samples that the Rust tests wrote.

What an adapter signed is verified directly. What the simulator signed has already been accepted
by an adapter, so verifying it here ties that adapter to the vendor's scheme. Each check must also
fail once its sample is altered.
"""

import json
import sys
from base64 import b64decode, b64encode, urlsafe_b64decode
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import dkim
import google.auth.jwt
import http_ece
import jwt
import standardwebhooks
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    PublicFormat,
    load_pem_private_key,
)
from py_vapid import Vapid02
from sendgrid.helpers.eventwebhook import EventWebhook
from twilio.request_validator import RequestValidator

Json = dict[str, Any]
# Takes a sample, and something to do to its signed bytes first.
Alter = Callable[[bytes], bytes]
Check = Callable[[Json, Alter], bool]

REFUSALS = (
    InvalidSignature,
    ValueError,
    http_ece.ECEException,
    jwt.InvalidTokenError,
    standardwebhooks.WebhookVerificationError,
)


def one_letter_changed(data: bytes) -> bytes:
    at = len(data) - 12
    return data[:at] + (b"A" if data[at : at + 1] != b"A" else b"B") + data[at + 1 :]


def body(message: Json) -> bytes:
    return b64decode(message["body"])


def public_pem(private_pem: str) -> bytes:
    key = load_pem_private_key(private_pem.encode(), None).public_key()
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def ses_request(sample: Json, alter: Alter) -> bool:
    settings, sent = sample["settings"], sample["requests"][0]
    headers = {name: sent["headers"][name] for name in ("content-type", "x-amz-date")}
    request = AWSRequest("POST", sent["url"], headers, alter(body(sent)))
    request.context["timestamp"] = headers["x-amz-date"]
    credentials = Credentials(settings["access_key_id"], settings["secret_access_key"])
    signer = SigV4Auth(credentials, "ses", settings["region"])
    signed = signer.string_to_sign(request, signer.canonical_request(request))
    return bool(
        sent["headers"]["authorization"] == f"AWS4-HMAC-SHA256 Credential={signer.scope(request)}, "
        f"SignedHeaders={signer.signed_headers(signer.headers_to_sign(request))}, "
        f"Signature={signer.signature(signed, request)}"
    )


def sendgrid_events(sample: Json, alter: Alter) -> bool:
    post, prefix = sample["posts"][0], "x-twilio-email-event-webhook-"
    webhook = EventWebhook(sample["settings"]["webhook_public_key"])
    signature, timestamp = (post["headers"][prefix + name] for name in ("signature", "timestamp"))
    return bool(webhook.verify_signature(alter(body(post)).decode(), signature, timestamp))


def resend_event(sample: Json, alter: Alter) -> bool:
    post = sample["posts"][0]
    headers = {name.replace("svix-", "webhook-"): value for name, value in post["headers"].items()}
    webhook = standardwebhooks.Webhook(sample["settings"]["webhook_secret"])
    return bool(webhook.verify(alter(body(post)), headers))


def twilio_callbacks(sample: Json, alter: Alter) -> bool:
    validator = RequestValidator(sample["settings"]["auth_token"])
    return all(
        validator.validate(
            post["url"],
            dict(parse_qsl(alter(body(post)).decode(), keep_blank_values=True)),
            post["headers"]["x-twilio-signature"],
        )
        for post in sample["posts"]
    )


def fcm_assertion(sample: Json, alter: Alter) -> bool:
    account = json.loads(sample["settings"]["service_account"])
    assertion = dict(parse_qsl(body(sample["requests"][0])))[b"assertion"]
    keys = {account["private_key_id"]: public_pem(account["private_key"])}
    audience = "https://oauth2.googleapis.com/token"
    claims = google.auth.jwt.decode(alter(assertion), keys, audience=audience)
    return bool(claims["iss"] == account["client_email"])


def apns_token(sample: Json, alter: Alter) -> bool:
    settings = sample["settings"]
    token = sample["requests"][0]["headers"]["authorization"].split()[1].encode()
    key = jwt.Key.load(public_pem(settings["private_key"]), "ES256")
    jwt.decode(alter(token), key, ["ES256"], issuer=settings["team_id"])
    return bool(jwt.get_unverified_header(token)["kid"] == settings["key_id"])


def vapid_token(sample: Json, alter: Alter) -> bool:
    token, key = sample["requests"][0]["headers"]["authorization"].split(", ")
    return bool(Vapid02.verify(f"{alter(token.encode()).decode()},{key}"))


def web_push_payload(sample: Json, alter: Alter) -> bool:
    # The simulator derives a browser's key from its endpoint.
    secret = sha256(urlsplit(sample["device"]["endpoint"]).path.encode()).digest()
    plaintext = http_ece.decrypt(
        alter(body(sample["requests"][0])),
        private_key=ec.derive_private_key(int.from_bytes(secret), ec.SECP256R1()),
        auth_secret=urlsafe_b64decode(sample["device"]["keys"]["auth"] + "=="),
    )
    return bool(json.loads(plaintext)["title"] == "Shipped")


def dkim_verifies(letter: Json, message: bytes) -> bool:
    key = load_pem_private_key(letter["key"].encode(), None).public_key()
    if isinstance(key, ed25519.Ed25519PublicKey):
        record = b"v=DKIM1; k=ed25519; p=" + b64encode(key.public_bytes_raw())
    else:
        der = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        record = b"v=DKIM1; k=rsa; p=" + b64encode(der)
    zone = {b"mail._domainkey.shop.test.": record}
    return bool(dkim.verify(message, dnsfunc=lambda name, **_: zone.get(name)))


def dkim_body(letter: Json, alter: Alter) -> bool:
    return dkim_verifies(letter, alter(letter["message"].encode()))


def dkim_header(name: bytes) -> Check:
    def check(letter: Json, alter: Alter) -> bool:
        lines = letter["message"].encode().split(b"\r\n")
        altered = (alter(line) if line.startswith(name + b":") else line for line in lines)
        return dkim_verifies(letter, b"\r\n".join(altered))

    return check


def passes(check: Check, sample: Json, alter: Alter) -> bool:
    try:
        return check(sample, alter)
    except REFUSALS:
        return False


def main(samples: Json) -> int:
    checks: list[tuple[str, Check, Json]] = [
        ("SES request, by botocore", ses_request, samples["ses"]),
        ("SendGrid events, by sendgrid", sendgrid_events, samples["sendgrid"]),
        ("Resend event, by standardwebhooks", resend_event, samples["resend"]),
        ("Twilio callbacks, by twilio", twilio_callbacks, samples["twilio"]),
        ("FCM assertion, by google-auth", fcm_assertion, samples["fcm"]),
        ("APNs token, by PyJWT", apns_token, samples["apns"]),
        ("VAPID token, by py_vapid", vapid_token, samples["webpush"]),
        ("web push payload, by http_ece", web_push_payload, samples["webpush"]),
    ]
    for name, letter in samples["dkim"].items():
        checks.append((f"DKIM body, {name}, by dkimpy", dkim_body, letter))
        for header in ("List-Unsubscribe", "List-Unsubscribe-Post"):
            checks.append((f"DKIM {header}, {name}", dkim_header(header.encode()), letter))

    failures = 0
    for name, check, sample in checks:
        holds = passes(check, sample, bytes) and not passes(check, sample, one_letter_changed)
        print("ok    " if holds else "FAILED", name)
        failures += not holds
    return failures


if __name__ == "__main__":
    sys.exit(main(json.loads(Path(sys.argv[1]).read_text())))
