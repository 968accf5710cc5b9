"""JSON in and out of a handler, and the refusal that becomes a 4xx or 5xx reply."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec
from aiohttp import web

from coderung.errors import CoderungError

T = TypeVar("T")

MAX_BODY_BYTES = 2 * 1024 * 1024


class Refusal(CoderungError):
    """Raised in a handler, this is sent as `{"error": message}`."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


def reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    content = msgspec.json.encode(value)
    return web.Response(body=content, status=status, headers=headers, content_type="application/json")


async def body(request: web.Request, shape: type[T]) -> T:
    """The request's JSON as `shape`. msgspec's messages give a place and a type, never a text."""
    content = await request.read()
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=shape)
    except msgspec.ValidationError as error:
        raise Refusal(422, f"the body has the wrong shape: {error}") from None
    except msgspec.DecodeError as error:
        raise Refusal(400, f"the body is not JSON: {error}") from None
    except UnicodeDecodeError:
        raise Refusal(400, "the body is not UTF-8") from None
    except RecursionError:
        raise Refusal(400, "the body is nested too deeply") from None
