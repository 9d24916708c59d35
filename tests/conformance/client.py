"""The client that the suite's client scenarios start: the harness, through its public API.

The suite gives the URL as the last argument, and the rest in the environment.
"""

import json
import os
import sys

import anyio

from client_harness import accept, connect


async def list_tools(server):
    await server.tools()


async def call_every_tool(server):
    for tool in await server.tools():
        await server.call(tool.name)


async def add_numbers(server):
    await server.call("add_numbers", {"a": 2, "b": 3})


async def accept_the_defaults(server):
    await server.call("test_client_elicitation_defaults", answers=[accept()])


async def answer_by_round_trip(server):
    yes = accept({"confirmed": True})
    await server.call("test_mrtr_echo_state", answers=[yes])
    await server.call("test_mrtr_unrelated")
    await server.call("test_mrtr_no_state", answers=[yes])
    await server.call("test_mrtr_no_result_type")


async def use_every_method(server):
    await call_every_tool(server)
    for resource in (await server.client.list_resources()).resources:
        await server.client.read_resource(resource.uri)
    for prompt in (await server.client.list_prompts()).prompts:
        await server.client.get_prompt(prompt.name)


async def make_the_given_calls(server):
    for call in json.loads(os.environ["MCP_CONFORMANCE_CONTEXT"])["toolCalls"]:
        await server.call(call["name"], call["arguments"])


STEPS = {
    "initialize": list_tools,
    "tools_call": add_numbers,
    "elicitation-sep1034-client-defaults": accept_the_defaults,
    "sse-retry": call_every_tool,
    "request-metadata": list_tools,
    "sep-2322-client-request-state": answer_by_round_trip,
    "http-standard-headers": use_every_method,
    "http-custom-headers": make_the_given_calls,
    "http-invalid-tool-headers": call_every_tool,
    "json-schema-ref-no-deref": list_tools,
}


async def main(url):
    steps = STEPS[os.environ["MCP_CONFORMANCE_SCENARIO"]]
    async with connect(url, profile=os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"]) as server:
        await steps(server)


if __name__ == "__main__":
    anyio.run(main, sys.argv[-1])
