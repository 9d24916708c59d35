"""The operator's commands. Exit 0: done; 1: refused or failed; 2: bad usage."""

import gc
import getpass
import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from askback import Database, DatabaseError
from askback_orders import demo, export, money, signing
from askback_orders.errors import Refusal
from askback_orders.model import Approval, Order, Product, Status
from askback_orders.printing import counted, print_json, print_table, progress
from askback_orders.store import orders, outbox, products, search
from askback_orders.store.pages import BULK_SIZE, every
from askback_orders.text import one_line, storable
from askback_orders.views import order_view, product_view, timestamp


def run(args: Namespace, location: str) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with closing(Database(location)) as database:
            if args.demo and not getattr(args, "dry_run", False):
                products.add_missing(database, demo.PRODUCTS)
            code = _COMMANDS[args.command](database, args)
        sys.stdout.flush()
        return code
    except (Refusal, DatabaseError) as error:
        return _complain(error)
    except OSError as error:
        # Python would try again, and fail with a traceback, to flush what is left at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1 if isinstance(error, BrokenPipeError) else _complain(f"Cannot write: {error.strerror}.")
    except KeyboardInterrupt:
        _complain("Interrupted.")
        return 130


def _complain(error: object) -> int:
    print(f"askback-orders: {error}", file=sys.stderr)
    return 1


@contextmanager
def _without_collection() -> Iterator[None]:
    """Rows are many and form no cycles, so looking for garbage among them only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collection()
def _import(database: Database, args: Namespace) -> int:
    from askback_orders.catalog import ReadOptions, read_catalog  # only this command needs Babel

    options = ReadOptions(args.currency, args.encoding, args.decimal, args.sheet)
    catalog = read_catalog(Path(args.file).expanduser(), options, progress("Read", "rows"))
    total = len(catalog.products)
    compared = progress("Compared" if args.dry_run else "Stored", f"of {total:,} products")
    changes = products.upsert(database, catalog.products, dry_run=args.dry_run, progress=compared)
    added = sum(change.before is None for change in changes)
    tally = f"{added:,} added, {len(changes) - added:,} updated, {total - len(changes):,} unchanged"
    print(f"Read as {catalog.description}.")
    if args.dry_run:
        for change in changes:
            print(_describe(change))
        print(f"Dry run, nothing was changed. Of {counted(total, 'product')} there would be {tally}.")
    else:
        print(f"Imported {counted(total, 'product')}: {tally}.")
    return 0


def _describe(change: products.Change) -> str:
    after = _fields(change.after)
    if change.before is None:
        return "add {sku}: {name}, {price}, stock {stock}".format_map(after)
    before = _fields(change.before)
    moved = (f"{field} {before[field]} -> {after[field]}" for field in after if before[field] != after[field])
    return f"update {after['sku']}: {', '.join(moved) or 'spacing in the name'}"


def _fields(product: Product) -> dict[str, str]:
    price = money.with_currency(product.price, product.currency)
    return {"sku": product.sku, "name": one_line(product.name), "price": price, "stock": str(product.stock)}


def _products(database: Database, args: Namespace) -> int:
    found = list(every(lambda cursor: search.search(database, args.query, cursor, BULK_SIZE)))
    if args.json:
        print_json(map(product_view, found))
    elif found:
        rows = (list(_fields(product).values()) for product in found)
        print_table(("SKU", "Name", "Price", "Stock"), rows, right=("Price", "Stock"))
    else:
        print("No product matches." if args.query else "The catalog is empty. Fill it with: import FILE")
    return 0


def _all_orders(database: Database, status: Status | None, oldest_first: bool) -> Iterator[Order]:
    page = partial(
        orders.listed, database, orders.OPERATOR, status, size=BULK_SIZE, oldest_first=oldest_first
    )
    return every(page)


def _orders(database: Database, args: Namespace) -> int:
    found = _all_orders(database, args.status, oldest_first=False)
    if args.json:
        print_json(map(order_view, found))
    elif rows := [_order_row(order) for order in found]:
        print_table(("Order", "Status", "Placed", "Total", "For", "Items"), rows, right=("Order", "Total"))
    else:
        print(f"There are no {args.status} orders." if args.status else "There are no orders.")
    return 0


def _order_row(order: Order) -> list[object]:
    total = money.with_currency(order.quote.total, order.quote.currency)
    items = ", ".join(f"{line.quantity} x {line.sku}" for line in order.quote.lines)
    return [order.id, order.status, timestamp(order.history[0].at), total, order.principal or "-", items]


def _close(status: Status, database: Database, args: Namespace) -> int:
    approval = Approval(None, _operator(), "command")
    code = 0
    for order_id in args.order_ids:
        try:
            orders.close(database, orders.OPERATOR, order_id, status, approval)
        except Refusal as error:
            code = _complain(error)
        else:
            print(f"Order {order_id} is {status}.")
    return code


def _operator() -> str:
    try:
        return f"operator {storable(getpass.getuser())}"
    except (KeyError, OSError):  # a container's user often has no name
        return "operator"


def _export(database: Database, args: Namespace) -> int:
    found = _all_orders(database, args.status, oldest_first=True)
    if args.file in (None, "-"):
        if args.format == "xlsx" and sys.stdout.isatty():
            raise Refusal("A workbook cannot go to a terminal. Name a file: export orders.xlsx")
        export.WRITERS[args.format or "csv"](found, sys.stdout.buffer)
        return 0
    path = Path(args.file).expanduser()
    if path.resolve() == Path(database.location).resolve():
        raise Refusal(f"{path} is the database itself. Name another file.")
    export.export_file(found, path, args.format or export.format_of(path))
    print(f"Wrote {path}.")
    return 0


def _webhooks(database: Database, args: Namespace) -> int:
    if args.secret:
        print(outbox.turn_on(database, signing.new_secret()))
    elif args.off:
        print(f"Webhooks are off; dropped {counted(outbox.turn_off(database), 'undelivered event')}.")
    elif args.retry:
        print(
            f"A server that runs with --webhook now tries {counted(outbox.hurry(database), 'event')} again."
        )
    else:
        messages = outbox.undelivered(database)
        _show_undelivered(database, messages, args.json)
        return int(any(message.attempts for message in messages))
    return 0


def _show_undelivered(database: Database, messages: list[outbox.Message], as_json: bool) -> None:
    rows = [(m.id, m.order_id, m.type, m.attempts, timestamp(m.due_at), m.last_error) for m in messages]
    if as_json:
        fields = ("id", "order_id", "type", "attempts", "next_try", "last_error")
        print_json(dict(zip(fields, row, strict=True)) for row in rows)
    elif rows:
        titles = ("Event", "Order", "Type", "Failures", "Next try", "Last error")
        print_table(titles, ((*row[:-1], row[-1] or "-") for row in rows), right=("Order", "Failures"))
    elif outbox.is_on(database):
        print("Every event has been delivered.")
    else:
        print("Webhooks are off. Start the server with --webhook URL.")


_COMMANDS: dict[str, Callable[[Database, Namespace], int]] = {
    "import": _import,
    "products": _products,
    "orders": _orders,
    "fulfil": partial(_close, "fulfilled"),
    "cancel": partial(_close, "cancelled"),
    "export": _export,
    "webhooks": _webhooks,
}
