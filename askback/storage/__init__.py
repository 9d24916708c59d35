"""One database, SQLite or PostgreSQL, for the ledger and for a server's own tables."""
