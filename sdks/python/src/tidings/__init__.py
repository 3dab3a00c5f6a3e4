"""The client for Tidings. `tidings.types` has the shape of every request and answer."""

from .client import Tidings
from .errors import (
    AccessError,
    ApiError,
    ConflictError,
    ConnectionFailed,
    InvalidRequestError,
    NotFoundError,
    RateLimitError,
    ServerError,
    TidingsError,
)
from .webhooks import WebhookVerificationError, verify_webhook

__all__ = [
    "AccessError",
    "ApiError",
    "ConflictError",
    "ConnectionFailed",
    "InvalidRequestError",
    "NotFoundError",
    "RateLimitError",
    "ServerError",
    "Tidings",
    "TidingsError",
    "WebhookVerificationError",
    "verify_webhook",
]
