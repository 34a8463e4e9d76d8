"""Learning from what a person says and does, with their consent, and taking it back."""
