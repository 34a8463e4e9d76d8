"""The gate, and the autonomy that answers earn."""
