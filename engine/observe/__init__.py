"""Where work starts from outside: webhooks, data syncs, triggers and batching."""
