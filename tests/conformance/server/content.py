"""Tools, resources and prompts that return each kind of content."""

import io
import json
import struct
import wave
import zlib
from typing import Annotated

from mcp.server.mcpserver.prompts.base import UserMessage
from mcp.types import Completion, EmbeddedResource, TextResourceContents
from pydantic import Field

from askback import Audio, Image, ToolError


def red_pixel():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0\xff\0\0")) + chunk(b"IEND", b"")


def silence():
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return file.getvalue()


def embedded(uri, text, mime_type="text/plain"):
    return EmbeddedResource(resource=TextResourceContents(uri=uri, text=text, mime_type=mime_type))


PICTURE = Image(data=red_pixel(), format="png")


def add_to(mcp):
    add_tools(mcp)
    add_resources(mcp)
    add_prompts(mcp)


def add_tools(mcp):
    @mcp.tool()
    def test_simple_text():
        """Return text."""
        return "This is a simple text response for testing."

    @mcp.tool()
    def test_image_content():
        """Return a picture."""
        return PICTURE

    @mcp.tool()
    def test_audio_content():
        """Return a sound."""
        return Audio(data=silence(), format="wav")

    @mcp.tool()
    def test_embedded_resource():
        """Return a resource."""
        return embedded("test://embedded-resource", "This is an embedded resource content.")

    @mcp.tool()
    def test_multiple_content_types():
        """Return text, a picture and a resource."""
        data = json.dumps({"test": "data", "value": 123})
        resource = embedded("test://mixed-content-resource", data, "application/json")
        return ["Multiple content types test:", PICTURE, resource]

    @mcp.tool()
    def echo_region(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
        """Return an argument that the host must repeat in a header."""
        return region

    @mcp.tool()
    def test_error_handling():
        """Fail."""
        raise ToolError("This tool intentionally returns an error for testing")


def add_resources(mcp):
    @mcp.resource("test://static-text", mime_type="text/plain")
    def static_text():
        """Some text."""
        return "This is the content of the static text resource."

    @mcp.resource("test://static-binary", mime_type="image/png")
    def static_binary():
        """A picture."""
        return red_pixel()

    @mcp.resource("test://template/{id}/data", mime_type="application/json")
    def data_for(id: str):
        """A record that repeats its id."""
        return json.dumps({"id": id, "templateTest": True, "data": f"Data for ID: {id}"})

    @mcp.resource("test://watched-resource", mime_type="text/plain")
    def watched():
        """Something to subscribe to."""
        return "Nothing has changed."


def add_prompts(mcp):
    @mcp.prompt()
    def test_simple_prompt():
        """A prompt of plain text."""
        return "This is a simple prompt for testing."

    @mcp.prompt()
    def test_prompt_with_arguments(arg1: str, arg2: str):
        """A prompt that repeats its arguments."""
        return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"

    @mcp.prompt()
    def test_prompt_with_embedded_resource(resourceUri: str):
        """A prompt that holds a resource."""
        resource = embedded(resourceUri, "Embedded resource content for testing.")
        return [UserMessage(resource), UserMessage("Please process the embedded resource above.")]

    @mcp.prompt()
    def test_prompt_with_image():
        """A prompt that holds a picture."""
        return [UserMessage(PICTURE.to_image_content()), UserMessage("Please analyze the image above.")]

    @mcp.completion()
    async def complete(reference, argument, context):
        return Completion(
            values=[word for word in ("paris", "park", "rome") if word.startswith(argument.value)]
        )
