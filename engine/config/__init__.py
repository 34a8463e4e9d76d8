"""Settings: what the config file and the environment declare. Read once, never rewritten."""
