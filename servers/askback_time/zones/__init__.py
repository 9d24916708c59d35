"""From what people call a time zone to its rules. Start at `lookup`."""
