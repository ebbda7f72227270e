"""JSON in and out with msgspec, which is several times faster here than FastAPI's own, and its OpenAPI schemas."""

from typing import Any

import msgspec
from fastapi import Response

from entitylink.service.guard import Refusal

_REFERENCE = "#/components/schemas/{name}"


def decode[Body](content: bytes | str, kind: type[Body]) -> Body:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise Refusal(422, f"The request is not the JSON expected: {str(error)[:200]}") from None


def answer(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


class Schemas:
    """Collects the types that routes take and give."""

    def __init__(self) -> None:
        self.components: dict[str, Any] = {}

    def route(self, gives: Any, takes: Any = None) -> dict[str, Any]:
        extra: dict[str, Any] = {
            "responses": {"200": {"content": self._content(gives)}, "4XX": {"description": "Refused; see `detail`."}}
        }
        if takes:
            extra["requestBody"] = {"required": True, "content": self._content(takes)}
        return {"openapi_extra": extra, "response_class": Response}

    def _content(self, kind: Any) -> dict[str, Any]:
        (schema,), components = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
        self.components |= components
        return {"application/json": {"schema": schema}}
