"""A small catalog, and the shortest way to an order, for tests that are about something else."""

import secrets

from askback_orders import rules
from askback_orders.model import Approval, Product
from askback_orders.store import orders, products

CATALOG = [
    Product("TEA", "Green tea 龙井茶", 1250, "USD", 10),
    Product("JAS", "Jasmine tea", 900, "USD", 3),
    Product("0042", "Café crème", 305, "USD", 100),
    Product("TIN", "Storage tin", 450, "USD", 0),
    Product("BOWL", "Rice bowl", 1200, "JPY", 5),
]


def items(**quantities):
    return [{"sku": sku, "quantity": quantity} for sku, quantity in quantities.items()]


def approval():
    return Approval(secrets.token_hex(8), "tester", "push")


def quoted_request(db, principal=None, key=None, note=None, **quantities):
    request = rules.read_request(principal, items(**quantities), note, key)
    return request, rules.quote_for(request.items, orders.review(db, request, request.items).products)


def place(db, **arguments):
    return orders.place(db, *quoted_request(db, **arguments), approval())[0]


def stock(db, sku):
    return products.get(db, sku).stock


def change(db, sku, **fields):
    products.upsert(db, [products.get(db, sku)._replace(**fields)])


def all_orders(db):
    return orders.listed(db, orders.OPERATOR, None, None, 100_000, oldest_first=True).items
