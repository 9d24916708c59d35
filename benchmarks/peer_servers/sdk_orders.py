"""`create_order` on the bare SDK's `Resolve`, with the order server's own rules and transaction.

It has no ledger, so a replayed approval places the order again.
"""

import uuid
from typing import Annotated, Any

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

from askback import Database, Settings
from askback_orders import rules
from askback_orders.model import Approval
from askback_orders.store import orders
from askback_orders.views import Placement, order_view
from askback_orders.wording import LANGUAGES

mcp = MCPServer("orders", log_level="WARNING")
database = Database(Settings.load().database)


class Confirm(BaseModel):
    confirm: bool


def priced(items: list[Any]) -> Any:
    request = rules.read_request(None, items, None, None)
    return request, rules.quote_for(request.items, orders.review(database, request, request.items).products)


async def confirmed(order: Annotated[Any, Resolve(priced)]) -> Elicit[Confirm]:
    return Elicit(LANGUAGES["en"].confirm_order(order[1], None, []), Confirm)


@mcp.tool()
def create_order(
    items: list[Any], order: Annotated[Any, Resolve(priced)], answer: Annotated[Confirm, Resolve(confirmed)]
) -> Placement:
    if not answer.confirm:
        return {"status": "not_confirmed"}
    placed, _ = orders.place(database, *order, Approval(uuid.uuid4().hex, "bench", "push"))
    return {"status": "placed", "order": order_view(placed)}


mcp.run()
