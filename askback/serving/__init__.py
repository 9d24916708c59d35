"""Getting a server onto stdio or HTTP, and off again."""
