"""What data is: types, entities, the rules that read text, and exact conversion."""
