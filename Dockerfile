FROM python:3.11-slim

WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt

# By name, so that no config, secret or database gets into the image.
COPY pyproject.toml README.md ./
COPY bot bot
COPY channels channels
COPY client/leeway_client client/leeway_client
COPY engine engine
RUN pip install --no-cache-dir --no-deps . \
    && useradd --uid 1000 leeway \
    && install --directory --owner leeway /data

USER leeway
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["leeway"]
CMD ["serve", "--hosted"]
