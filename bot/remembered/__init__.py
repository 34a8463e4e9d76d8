"""Where memory meets messages, requests and receipts, none of which the engine lets it import."""
