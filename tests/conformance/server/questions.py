"""Tools that need input from the host.

They use `ctx.elicit`, except where a scenario wants what it never sends: a sampling or roots request,
several requests in one round, or an answer under a fixed key with no `requestState`.
"""

from typing import Annotated, Literal

from mcp import MCPError
from mcp.server.mcpserver import Elicit, ListRoots, Resolve, Sample
from mcp.types import (
    INTERNAL_ERROR,
    CreateMessageResult,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
    ListRootsResult,
    SamplingMessage,
    TextContent,
)
from pydantic import BaseModel, Field

from askback import Context


class Account(BaseModel):
    username: str = Field(description="User's response")
    email: str = Field(description="User's email address")


class Defaults(BaseModel):
    name: str = "John Doe"
    age: int = 30
    score: float = 95.5
    status: Literal["active", "inactive", "pending"] = "active"
    verified: bool = True


class Name(BaseModel):
    name: str


class Color(BaseModel):
    color: str


class Go(BaseModel):
    ok: bool


class Background(BaseModel):
    context: str


def titled(noun):
    ordinals = enumerate(("First", "Second", "Third"), 1)
    return [{"const": f"value{number}", "title": f"{word} {noun}"} for number, word in ordinals]


OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}
CHOICES = {
    "type": "object",
    "properties": {
        "untitledSingle": OPTIONS,
        "titledSingle": {"type": "string", "oneOf": titled("Option")},
        "legacyEnum": {
            "type": "string",
            "enum": ["opt1", "opt2", "opt3"],
            "enumNames": ["Option One", "Option Two", "Option Three"],
        },
        "untitledMulti": {"type": "array", "items": OPTIONS},
        "titledMulti": {"type": "array", "items": {"anyOf": titled("Choice")}},
    },
}


def accepted(answer):
    """The suite takes any complete result for success, so an answer that was dropped must not give one."""
    if answer.action != "accept":
        raise MCPError(INTERNAL_ERROR, f"The suite accepted, but the tool got {answer!r}.")
    return answer.data


def sample(prompt: str):
    return Sample([SamplingMessage(role="user", content=TextContent(text=prompt))], max_tokens=100)


def ask_for_capital():
    return sample("What is the capital of France?")


def ask_for_roots():
    return ListRoots()


def ask_for_name():
    return Elicit("What is your name?", Name)


Sampled = Annotated[CreateMessageResult, Resolve(ask_for_capital)]
Roots = Annotated[ListRootsResult, Resolve(ask_for_roots)]


def add_to(mcp):
    add_pushed_questions(mcp)
    add_round_trips(mcp)
    add_other_requests(mcp)


def add_pushed_questions(mcp):
    @mcp.tool()
    async def test_elicitation(message: str, ctx: Context):
        """Ask for a user name and an address."""
        return f"User response: action=accept, content={accepted(await ctx.elicit(message, Account))}"

    @mcp.tool()
    async def test_elicitation_sep1034_defaults(ctx: Context):
        """Ask a form with a default for each type of field."""
        content = accepted(await ctx.elicit("Are these details right?", Defaults))
        return f"Elicitation completed: action=accept, content={content}"

    @mcp.tool()
    async def test_elicitation_sep1330_enums(ctx: Context):
        """Ask a form with each kind of choice."""
        content = accepted(await ctx.elicit("Take your pick.", CHOICES))
        return f"Elicitation completed: action=accept, content={content}"


def add_round_trips(mcp):
    @mcp.tool("test_streaming_elicitation")
    @mcp.tool("test_input_required_result_tampered_state")
    @mcp.tool()
    async def test_input_required_result_request_state(ctx: Context):
        """Ask one question."""
        return f"state-ok: {accepted(await ctx.elicit('Please confirm', Go))}"

    @mcp.tool()
    async def test_input_required_result_multi_round(ctx: Context):
        """Ask two questions in turn."""
        person = accepted(await ctx.elicit("Step 1: What is your name?", Name))
        favorite = accepted(await ctx.elicit("Step 2: What is your favorite color?", Color))
        return f"{person.name} likes {favorite.color}."

    @mcp.prompt()
    async def test_input_required_result_prompt(ctx: Context):
        """A prompt that asks a question."""
        background = accepted(await ctx.elicit("What context should the prompt use?", Background))
        return f"Bear this in mind: {background.context}"


def add_other_requests(mcp):
    @mcp.tool()
    def test_input_required_result_elicitation(ctx: Context) -> str | InputRequiredResult:
        """Ask for a name under the key `user_name`, and keep no state."""
        reply = (ctx.input_responses or {}).get("user_name")
        if isinstance(reply, ElicitResult) and reply.action == "accept":
            return f"Hello, {Name.model_validate(reply.content).name}!"
        form = ElicitRequestFormParams(
            message="What is your name?", requested_schema=Name.model_json_schema()
        )
        return InputRequiredResult(input_requests={"user_name": ElicitRequest(params=form)})

    @mcp.tool()
    def test_sampling(prompt: str, reply: Annotated[CreateMessageResult, Resolve(sample)]):
        """Put a prompt to the host's model."""
        return f"LLM response: {reply.content.text}"

    @mcp.tool("test_missing_capability")
    @mcp.tool("test_input_required_result_capabilities")
    @mcp.tool()
    def test_input_required_result_sampling(reply: Sampled):
        """Put a fixed question to the host's model."""
        return reply.content.text

    @mcp.tool()
    def test_input_required_result_list_roots(listed: Roots):
        """List the host's roots."""
        return ", ".join(str(root.uri) for root in listed.roots)

    @mcp.tool()
    def test_input_required_result_multiple_inputs(
        person: Annotated[Name, Resolve(ask_for_name)], reply: Sampled, listed: Roots
    ):
        """Ask the person, the model and the host at once."""
        return f"{person.name} has {len(listed.roots)} roots, and the model says: {reply.content.text}"
