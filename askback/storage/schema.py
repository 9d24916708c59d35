"""Versioned sets of tables. Several share one database, each with a version of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import Column, Connection, Integer, MetaData, String, Table, inspect, select

from askback.errors import DatabaseError

if TYPE_CHECKING:
    from alembic.operations import Operations

versions = Table(
    "askback_versions",
    MetaData(),
    Column("name", String, primary_key=True),
    Column("version", Integer, nullable=False),
)


@dataclass(frozen=True)
class Schema:
    """Tables as they are today, and the steps that lead there from each earlier version.

    `upgrades[0]` takes version 1 to version 2, and so on; each gets Alembic's `Operations`.
    A new database is made straight from `metadata`.
    """

    name: str
    metadata: MetaData
    upgrades: Sequence[Callable[["Operations"], None]] = ()

    @property
    def version(self) -> int:
        return 1 + len(self.upgrades)


def is_current(connection: Connection, schema: Schema, database: str) -> bool:
    return _stored_version(connection, schema, database) == schema.version


def migrate(connection: Connection, schema: Schema, database: str) -> None:
    """Create or upgrade the tables within the caller's transaction, so that a failure changes nothing."""
    stored = _stored_version(connection, schema, database)
    if stored is None:
        versions.create(connection, checkfirst=True)
        schema.metadata.create_all(connection, checkfirst=False)
        connection.execute(versions.insert().values(name=schema.name, version=schema.version))
    elif stored < schema.version:
        from alembic.migration import MigrationContext
        from alembic.operations import Operations

        operations = Operations(MigrationContext.configure(connection))
        for upgrade in schema.upgrades[stored - 1 :]:
            upgrade(operations)
        connection.execute(
            versions.update().where(versions.c.name == schema.name).values(version=schema.version)
        )


def _stored_version(connection: Connection, schema: Schema, database: str) -> int | None:
    tables = set(inspect(connection).get_table_names())
    stored: int | None = None
    if versions.name in tables:
        stored = connection.scalar(select(versions.c.version).where(versions.c.name == schema.name))
    if stored is None and (taken := tables & schema.metadata.tables.keys()):
        raise DatabaseError(
            f"The database {database} has a table {min(taken)!r} from another program. "
            "Choose another with --database."
        )
    if stored is not None and stored > schema.version:
        raise DatabaseError(
            f"The database {database} was written by a newer askback ({schema.name} version {stored}; "
            f"this one reads up to {schema.version}). It was left as it is. Upgrade askback to open it."
        )
    return stored
