"""The HTTP interface of `groundflow serve`. It reads nothing but the request: no URL and no path."""

import asyncio
import re
from base64 import b64decode
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from secrets import compare_digest
from typing import Any

import msgspec

from groundflow.data.clicks import Click
from groundflow.data.images import MAX_PIXELS
from groundflow.data.limits import MAX_INSTRUCTION_CHARACTERS, check_instructions
from groundflow.errors import UserError, needs_extra
from groundflow.serving.chat import ChatRequest, answer_text, as_events, completion

with needs_extra("serve"):
    import uvicorn
    from fastapi import APIRouter, Depends, FastAPI, Request, Response
    from fastapi.responses import JSONResponse

MAX_REQUEST_BYTES = 32 * 2**20
MAX_INSTRUCTIONS = 128
MAX_CONNECTIONS = 128
DISCARD_SECONDS = 3
LIMITS = {
    "request_bytes": MAX_REQUEST_BYTES,
    "image_pixels": MAX_PIXELS,
    "instructions": MAX_INSTRUCTIONS,
    "instruction_characters": MAX_INSTRUCTION_CHARACTERS,
}
Clicker = Callable[[bytes, Sequence[str]], tuple[list[Click], tuple[int, int]]]


class ClickRequest(msgspec.Struct, forbid_unknown_fields=True):
    image: str
    instructions: list[str]


class Unauthorised(UserError):
    status = 401


class TooLarge(UserError):
    status = 413


def build_server(clicker: Clicker, name: str, key: str) -> uvicorn.Server:
    """An empty `key` lets anyone in."""
    app = FastAPI(openapi_url=None, exception_handlers={UserError: _refusal})
    # Requests take turns on one thread, so that each gets the answer that it would get alone.
    worker = ThreadPoolExecutor(1)

    async def authorised(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if key and not (scheme.lower() == "bearer" and compare_digest(given.encode("latin-1"), key.encode())):
            raise Unauthorised("This server needs its key, as the header `Authorization: Bearer KEY`.")

    async def clicks_on(image: str, instructions: list[str]) -> tuple[list[Click], tuple[int, int]]:
        if not 1 <= len(instructions) <= MAX_INSTRUCTIONS:
            raise UserError(
                f"A request must have 1 to {MAX_INSTRUCTIONS} instructions, and this has {len(instructions):,}."
            )
        check_instructions(instructions)
        return await asyncio.wrap_future(worker.submit(clicker, _image_file(image), instructions))

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "limits": LIMITS}

    guarded = APIRouter(dependencies=[Depends(authorised)])

    @guarded.post("/click")
    async def click(request: Request) -> dict[str, Any]:
        asked = await _body(request, ClickRequest)
        clicks, _ = await clicks_on(asked.image, asked.instructions)
        return {"clicks": [{"x": each.x, "y": each.y, "confidence": each.confidence} for each in clicks]}

    @guarded.get("/v1/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [{"id": name, "object": "model", "created": 0, "owned_by": "groundflow"}]}

    @guarded.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        asked = await _body(request, ChatRequest)
        instruction, space = asked.question()
        [found], size = await clicks_on(asked.image(), [instruction])
        whole = completion(name, answer_text(found, size, space))
        return Response(as_events(whole), media_type="text/event-stream") if asked.stream else JSONResponse(whole)

    app.include_router(guarded)
    # uvicorn refuses the connection that reaches its limit, and not only those past it.
    return uvicorn.Server(uvicorn.Config(app, limit_concurrency=MAX_CONNECTIONS + 1, log_level="warning"))


async def _refusal(request: Request, error: UserError) -> Response:
    """In OpenAI's shape, so that its clients show the message."""
    if isinstance(error, Unauthorised | TooLarge):
        await _discard_body(request)
    body = {"error": {"message": str(error), "type": "invalid_request_error"}}
    return JSONResponse(body, getattr(error, "status", 400))


async def _discard_body(request: Request) -> None:
    """A client that is cut off while it still sends sees a broken connection, and not the reason."""
    with suppress(TimeoutError):
        async with asyncio.timeout(DISCARD_SECONDS):
            while (await request.receive()).get("more_body"):
                pass


async def _body[Body](request: Request, kind: type[Body]) -> Body:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if max(len(content), int(request.headers.get("content-length", 0))) > MAX_REQUEST_BYTES:
            raise TooLarge(f"A request can have at most {MAX_REQUEST_BYTES // 2**20} MiB. Send a smaller image file.")
    try:
        return msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"), type=kind)
    except (ValueError, RecursionError) as error:
        raise UserError(f"The request cannot be read: {str(error)[:200]}") from None


def _image_file(image: str) -> bytes:
    """From base64, bare or in a data: URL, and with any line breaks."""
    try:
        return b64decode("".join(re.sub(r"\Adata:[^,]{0,100},", "", image).split()), validate=True)
    except ValueError:
        raise UserError("The image must be a file's bytes in base64. This server opens no URL and no path.") from None
