from collections.abc import Mapping
from typing import cast

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from .types import WebhookEvent

__all__ = ["WebhookVerificationError", "verify_webhook"]


def verify_webhook(secret: str, body: bytes | str, headers: Mapping[str, str]) -> WebhookEvent:
    """`body` is as it came. Raises unless it is signed with `secret`, and recent."""
    return cast(WebhookEvent, Webhook(secret).verify(body, dict(headers)))
