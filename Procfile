web: PATH=".venv/bin:$PATH" exec python -m bot serve --hosted
