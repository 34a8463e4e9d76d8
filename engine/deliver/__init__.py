"""Getting a message to a person: who is where, routing, and the outbox."""
