"""What is remembered about each person, and finding it again."""
