import httpx


class TidingsError(Exception):
    key: str | None = None
    """A send's key, to repeat it with."""


class ConnectionFailed(TidingsError):
    """No answer came. A send may have been stored."""


class ApiError(TidingsError):
    """A refusal or a failure. `code` is stable, for programs to branch on."""

    def __init__(self, response: httpx.Response) -> None:
        # A proxy in between answers in its own words.
        is_ours = response.headers.get("content-type") == "application/problem+json"
        problem = response.json() if is_ours else {}
        wait = response.headers.get("retry-after", "")
        self.status = response.status_code
        self.code: str = problem.get("code", "http_error")
        self.field: str | None = problem.get("field")
        self.request_id: str | None = problem.get("request_id")
        self.retry_after = int(wait) if wait.isdecimal() else None
        detail = problem.get("detail", f"HTTP {self.status}")
        super().__init__(f"{self.field}: {detail}" if self.field else detail)


class InvalidRequestError(ApiError): ...


class AccessError(ApiError): ...


class NotFoundError(ApiError): ...


class ConflictError(ApiError): ...


class RateLimitError(ApiError): ...


class ServerError(ApiError): ...


_KINDS: dict[int, type[ApiError]] = {
    401: AccessError,
    403: AccessError,
    404: NotFoundError,
    409: ConflictError,
    429: RateLimitError,
}


def error_for(response: httpx.Response) -> ApiError:
    otherwise = ServerError if response.is_server_error else InvalidRequestError
    return _KINDS.get(response.status_code, otherwise)(response)
