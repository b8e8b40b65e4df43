"""From readers to writers: planning, steps, checks, engines and receipts."""
