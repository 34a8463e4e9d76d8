"""What Leeway brings up before it is asked."""
