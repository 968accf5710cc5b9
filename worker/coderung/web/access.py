"""Who may use a route. Every request passes `admit`, and nothing else decides."""

import hmac
from base64 import b64decode
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from ipaddress import ip_address

from aiohttp import web
from pydantic import SecretStr
from yarl import URL

from coderung.web.replies import Refusal, body

PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")


@dataclass(frozen=True)
class Area:
    """Routes that one token opens."""

    routes: Iterable[web.RouteDef]
    token: SecretStr | None = None
    setting: str | None = None
    """The setting that holds the token. An area with none, such as /metrics, needs no token anywhere."""
    token_field: str | None = None
    """A field of the JSON body that may carry the token."""
    origins: Collection[str] = ()
    """Other sites whose pages may call these routes."""
    on_refusal: Callable[[Refusal], None] = lambda _: None


async def admit(request: web.Request, area: Area, loopback: bool) -> None:
    """Raise a Refusal unless the request may enter the area of a server that listens on `loopback` or not."""
    if _from_another_site(request) and request.headers.get("Origin") not in area.origins:
        raise Refusal(403, "pages of other sites may not use this route")
    if request.method == "OPTIONS":
        return  # a browser asks without credentials whether it may send them
    if area.token is not None:
        if not await _presents(request, area.token, area.token_field):
            challenge = {"WWW-Authenticate": f'Basic realm="coderung {area.setting}", charset="UTF-8"'}
            raise Refusal(401, f"this route needs the token in the setting {area.setting}", challenge)
    elif area.setting and (not loopback or any(header in request.headers for header in PROXY_HEADERS)):
        raise Refusal(403, f"beyond loopback this route is off until {area.setting} is set")
    elif loopback and not _addressed_to_loopback(request):
        # A site can point its own name at 127.0.0.1, and its pages then count as the same origin.
        remedy = f", or set {area.setting}" if area.setting else ""
        raise Refusal(403, f"address this worker as localhost or 127.0.0.1{remedy}")


def user(request: web.Request) -> str | None:
    """The user name that came with the token in basic authentication, as its sender gave it."""
    return _credentials(request)[0].strip() or None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _addressed_to_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(URL.build(scheme="http", authority=request.host).host or "")
    except ValueError:
        return False


def _from_another_site(request: web.Request) -> bool:
    headers = request.headers
    if (site := headers.get("Sec-Fetch-Site")) is not None:
        followed_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        return site not in ("same-origin", "none") and not followed_link
    # Browsers leave Sec-Fetch-Site out on plain HTTP beyond loopback.
    origin = headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host


def _credentials(request: web.Request) -> tuple[str, str]:
    """The user name and the token in the Authorization header; either may be empty."""
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            name, _, token = b64decode(value).decode().partition(":")
        except ValueError:
            return "", ""
        return name, token
    return "", value.strip() if scheme.lower() == "bearer" else ""


async def _presents(request: web.Request, token: SecretStr, field: str | None) -> bool:
    def matches(given: object) -> bool:
        expected = token.get_secret_value().encode()
        return isinstance(given, str) and hmac.compare_digest(given.encode(errors="replace"), expected)

    if matches(_credentials(request)[1]):
        return True
    try:
        return field is not None and matches((await body(request, dict[str, object])).get(field))
    except Refusal:
        return False
