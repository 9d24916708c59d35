"""The desk's data, on SQLite or PostgreSQL. Every function blocks, and is one transaction."""
