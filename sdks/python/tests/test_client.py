"""Runs against a real server, with the package installed from its wheel. See scripts/check-sdks."""

import itertools
import os
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from standardwebhooks.webhooks import Webhook

import tidings as sdk

URL, KEY, SLOW_KEY = (os.environ[name] for name in ("TIDINGS_URL", "TIDINGS_KEY", "SLOW_KEY"))
tidings = sdk.Tidings(URL, KEY)


def email(name):
    content = {"email": {"subject": "Hi", "text": "Hi"}}
    return {"to": {"id": name, "email": "a@example.test"}, "content": content}


def listen(handle):
    """`handle` gives a status and a body, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if answer := handle(self, self.rfile.read(int(self.headers["content-length"]))):
                self.send_response(answer[0])
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(answer[1])

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def unlucky():
    """A client whose first two requests reach the server, and whose replies are then lost."""
    counter = itertools.count()

    def forward(request, body):
        headers = {"authorization": request.headers["authorization"]}
        answer = httpx.post(URL + request.path, content=body, headers=headers)
        return [None, (502, b""), (answer.status_code, answer.content)][next(counter)]

    return sdk.Tidings(listen(forward), KEY)


def test_a_send_whose_replies_are_lost_is_stored_once():
    accepted = unlucky().send(email("py-lost"))
    [batched] = unlucky().send_batch([email("py-lost")])

    stored = [delivery["notification"] for delivery in tidings.deliveries(recipient="py-lost")]
    assert stored == [batched["id"], accepted["id"]]


def test_a_post_without_a_key_is_not_repeated():
    with pytest.raises(sdk.ConnectionFailed):
        unlucky().call("POST", "/v1/keys", {"name": "py-once", "scopes": ["log"]})

    assert [key["name"] for key in tidings.items("/v1/keys")].count("py-once") == 1


def test_it_waits_as_long_as_the_rate_limit_asks():
    impatient = sdk.Tidings(URL, SLOW_KEY, retries=0)
    with pytest.raises(sdk.RateLimitError) as refusal:
        while True:
            impatient.send(email("py-slow"))

    # Its own back-off would come back before the limit has room.
    accepted = sdk.Tidings(URL, SLOW_KEY, retries=1).send(email("py-slow"))

    assert refusal.value.retry_after >= 1 and not accepted["duplicate"]


def test_a_list_goes_through_every_page():
    tidings.send_batch([email("py/pages?")] * 7)

    found = {delivery["id"] for delivery in tidings.deliveries(recipient="py/pages?", limit=3)}

    assert len(found) == 7
    assert tidings.call("DELETE", "/v1/recipients/{id}", id="py/pages?") is None
    assert tidings.save_recipient("..", {})["id"] == ".."


def test_a_scheduled_send_is_cancelled():
    id = tidings.send(email("py-later") | {"send_at": "2030-01-01T00:00:00Z"})["id"]

    assert tidings.cancel(id) == {"cancelled": 1, "too_late": 0}
    assert tidings.notification(id)["deliveries"][0]["status"] == "cancelled"


def test_an_error_has_its_kind_code_and_field():
    with pytest.raises(sdk.InvalidRequestError, match=r"^to\.email: ") as refusal:
        tidings.send(email("py") | {"to": {"email": "none"}})
    assert refusal.value.request_id.startswith("req_")
    tidings.send(email("py-a") | {"key": "py-key"})
    with pytest.raises(sdk.ConflictError) as conflict:
        tidings.send(email("py-b") | {"key": "py-key"})
    assert (conflict.value.code, conflict.value.key) == ("key_reused", "py-key")
    with pytest.raises(sdk.AccessError):
        sdk.Tidings(URL, "wrong").call("GET", "/v1/settings")


def test_a_file_is_uploaded_as_it_is():
    assert tidings.call("POST", "/v1/imports", b"id\npy-1\npy-2\n")["rows"] == 2


def test_a_webhook_verifies_with_both_secrets_while_they_overlap_and_not_once_it_is_altered():
    heard = queue.Queue()
    endpoint = listen(lambda request, body: heard.put((body, dict(request.headers))) or (200, b""))
    added = tidings.call("POST", "/v1/webhooks", {"url": endpoint, "events": ["consent.changed"]})
    rolled = tidings.call("POST", "/v1/webhooks/{id}/roll", {"overlap": "1h"}, id=added["id"])
    tidings.save_recipient("py-told", {})

    tidings.change_preferences("py-told", {"wording": "Não ✓", "channels": {"sms": False}})

    body, headers = heard.get(timeout=60)
    assert Webhook(added["secret"]).verify(body, headers)["type"] == "consent.changed"
    assert sdk.verify_webhook(rolled["secret"], body, headers)["data"]["recipient"] == "py-told"
    with pytest.raises(sdk.WebhookVerificationError):
        sdk.verify_webhook(rolled["secret"], body.replace(b"false", b"true"), headers)
    tidings.call("DELETE", "/v1/webhooks/{id}", id=added["id"])
