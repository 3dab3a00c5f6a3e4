import itertools
import random
import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, Self, cast
from urllib.parse import quote

import httpx

from . import types
from .errors import ConnectionFailed, TidingsError, error_for

LONGEST_WAIT = 60
"""Seconds. Asked to wait longer, the client leaves the choice to its caller."""

Scalar = str | int | bool | None


def _with_key(request: types.SendRequest) -> dict[str, Any]:
    key = request.get("key")
    return {**request, "key": str(uuid.uuid4()) if key is None else key}


def _segment(value: Scalar) -> str:
    if value in (None, ""):
        raise ValueError("A part of a path cannot be empty.")
    # A URL would resolve `..`, and so call another route.
    return quote(str(value), safe="").replace(".", "%2E")


class Tidings:
    """One can be shared among threads. `retries` are after the first try."""

    def __init__(self, url: str, key: str, *, retries: int = 4, timeout: float = 30) -> None:
        headers = {"authorization": f"Bearer {key}"}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        self._retries = retries

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, request: types.SendRequest) -> types.Accepted:
        """Every try has the same key, so it is sent once."""
        body = _with_key(request)
        try:
            return cast(types.Accepted, self._request("POST", "/v1/notifications", body, {}, True))
        except TidingsError as error:
            error.key = body["key"]
            raise

    def send_batch(self, requests: Iterable[types.SendRequest]) -> list[types.BatchResult]:
        """A result or a problem for each, in order."""
        body = {"notifications": [_with_key(request) for request in requests]}
        reply: types.BatchReply = self._request("POST", "/v1/notifications/batch", body, {}, True)
        return reply["data"]

    def notification(self, id: str) -> types.NotificationStory:
        return cast(types.NotificationStory, self.call("GET", "/v1/notifications/{id}", id=id))

    def cancel(self, id: str) -> types.Cancellation:
        return cast(types.Cancellation, self.call("POST", "/v1/notifications/{id}/cancel", id=id))

    def deliveries(self, **filters: Scalar) -> Iterator[types.Delivery]:
        return self.items("/v1/deliveries", **filters)

    def save_recipient(self, id: str, person: types.Person) -> types.Recipient:
        return cast(types.Recipient, self.call("PUT", "/v1/recipients/{id}", person, id=id))

    def change_preferences(self, id: str, change: types.Change) -> types.Preferences:
        path = "/v1/recipients/{id}/preferences"
        return cast(types.Preferences, self.call("PATCH", path, change, id=id))

    def call(self, method: str, path: str, body: object = None, /, **parameters: Scalar) -> Any:
        """Any route. Parameters that `path` does not name go in the query, and bytes go as a file.

        A POST is repeated only after a 429, which stores nothing.
        """
        return self._request(method, path, body, parameters, method.upper() != "POST")

    def items(self, path: str, /, **parameters: Scalar) -> Iterator[Any]:
        """Every item of a list, a page at a time."""
        while True:
            page = self.call("GET", path, **parameters)
            yield from page["data"]
            if page["next"] is None:
                return
            parameters["after"] = page["next"]

    def _request(
        self, method: str, path: str, body: object, parameters: dict[str, Scalar], is_safe: bool
    ) -> Any:
        named = {name: _segment(it) for name, it in parameters.items() if f"{{{name}}}" in path}
        query = {
            name: it for name, it in parameters.items() if name not in named and it is not None
        }
        content, json = (body, None) if isinstance(body, bytes) else (None, body)
        request = self._http.build_request(
            method, path.format_map(named), params=query, content=content, json=json
        )
        error: TidingsError
        for tries in itertools.count():
            try:
                response = self._http.send(request)
            except httpx.TransportError as cause:
                error, status, wait = ConnectionFailed("Tidings did not answer."), 503, 0
                error.__cause__ = cause
            else:
                if response.is_success:
                    is_json = response.headers.get("content-type") == "application/json"
                    return response.json() if is_json else response.text or None
                error = error_for(response)
                status, wait = error.status, error.retry_after or 0
            may_repeat = status == 429 or (is_safe and 502 <= status <= 504)
            if not may_repeat or tries >= self._retries or wait > LONGEST_WAIT:
                raise error
            time.sleep(wait + min(0.25 * 2**tries, 8) * random.uniform(0.5, 1))
