"""From what people write for a date or a time to a moment. Start at `moments`."""
