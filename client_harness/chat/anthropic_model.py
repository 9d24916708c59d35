"""A conversation over Anthropic's Messages API."""

import json
from collections.abc import Callable, Sequence

import anthropic
import httpx2

from client_harness.chat.model import (
    REFUSED,
    TOO_LONG,
    Endpoint,
    Json,
    Model,
    Reply,
    ToolCall,
    ToolOffer,
    ToolResult,
)

DEFAULT_MAX_TOKENS = 8192
_COMPLETE = ("end_turn", "tool_use", "stop_sequence")
_CUT_SHORT = {
    "max_tokens": TOO_LONG,
    "refusal": REFUSED,
    "model_context_window_exceeded": "The conversation no longer fits the model; start a new one.",
}
# The SDK's accumulator adds fields of its own, and the API refuses those.
_WIRE_FIELDS = {
    "text": ("text",),
    "tool_use": ("id", "name", "input"),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
}


class AnthropicModel(Model):
    def __init__(self, endpoint: Endpoint, record: Callable[[str, Json], None]) -> None:
        super().__init__(endpoint, record)
        self._client = anthropic.AsyncAnthropic(
            api_key=endpoint.key,
            # The SDK adds /v1 itself, while most endpoints are advertised with it.
            base_url=endpoint.base_url.rstrip("/").removesuffix("/v1"),
            http_client=endpoint.http_client(),
        )

    async def reply(self, system: str, tools: Sequence[ToolOffer], on_text: Callable[[str], None]) -> Reply:
        request: Json = {
            "model": self.endpoint.model,
            "max_tokens": self.endpoint.max_tokens or DEFAULT_MAX_TOKENS,
            "messages": self.messages,
        }
        if system:
            request["system"] = system
        if tools:
            request["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in tools
            ]
        self._record("request", request)
        message = await self._stream(request, on_text)
        self._record("response", message)
        return self._keep(message)

    def add_results(self, results: Sequence[tuple[ToolCall, ToolResult]]) -> None:
        self.messages.append({"role": "user", "content": [_result_block(*pair) for pair in results]})

    async def close(self) -> None:
        await self._client.close()

    async def _stream(self, request: Json, on_text: Callable[[str], None]) -> Json:
        message = None
        try:
            async with self._client.messages.stream(**request) as stream:
                async for event in stream:
                    if event.type == "text":
                        on_text(event.text)
                    elif event.type == "message_stop":
                        message = event.message.to_dict(mode="json", warnings=False)
        except anthropic.APIStatusError as error:
            raise self._refused(error.status_code, error.body) from error
        except (anthropic.APIError, httpx2.HTTPError) as error:
            raise self._unreachable(error) from error
        except (ValueError, RuntimeError, IndexError) as error:  # The SDK's words for a garbled stream.
            raise self._broke_off() from error
        if message is None:
            raise self._broke_off()
        return message

    def _keep(self, message: Json) -> Reply:
        reason = message.get("stop_reason")
        cut_short = (
            None
            if reason in _COMPLETE
            else _CUT_SHORT.get(str(reason), f"The reply stopped early ({reason}).")
        )
        blocks = [
            {"type": block["type"]} | {name: block.get(name) for name in _WIRE_FIELDS[block["type"]]}
            for block in message["content"]
            if block["type"] in (("text",) if cut_short else _WIRE_FIELDS)
        ]
        # The API refuses a blank text block, and a message with no blocks.
        blocks = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
        if blocks:
            self.messages.append({"role": "assistant", "content": blocks})
        uses = [block for block in blocks if block["type"] == "tool_use"]
        calls = [
            ToolCall(use["id"], use["name"], json.dumps(use["input"], ensure_ascii=False)) for use in uses
        ]
        return Reply("".join(block.get("text", "") for block in blocks), calls, cut_short)


def _result_block(call: ToolCall, result: ToolResult) -> Json:
    content: list[Json] = [{"type": "text", "text": result.text}]
    # An error result may hold only text.
    for image in () if result.is_error else result.images:
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        content.append({"type": "image", "source": source})
    return {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": result.is_error}
