"""Where a person answers the questions that their host cannot show."""
