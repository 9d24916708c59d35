"""Reading a catalog as people save it. What is wrong or ambiguous is refused, never guessed."""

from askback_orders.catalog.reader import Catalog, ReadOptions, read_catalog

__all__ = ["Catalog", "ReadOptions", "read_catalog"]
