"""Commands and buttons, each written once for every channel, the web inbox and the API."""
