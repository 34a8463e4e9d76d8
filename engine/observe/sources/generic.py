"""Plain JSON and Standard Webhooks, whose shape is the sender's own."""

from pydantic_core import to_json

from engine.config.sources import Place, Source
from engine.errors import Invalid
from engine.observe.events import Observed
from engine.observe.sources import payloads as p
from engine.observe.sources.hook import Hook, Received
from engine.observe.sources.proof import standard_header


def read(hook: Hook) -> Received:
    document = p.parse(hook.body)
    if not isinstance(document, dict | list):
        raise Invalid("The body must be a JSON object, or an array of them.")
    items = p.objects(document, "event") if isinstance(document, list) else [document]
    is_standard = hook.source.type == "standard"
    delivery = hook.header(standard_header(hook, "id") if is_standard else "Idempotency-Key")
    return Received([_event(hook.source, item, delivery, number) for number, item in enumerate(items)])


def _event(source: Source, payload: p.Payload, delivery: str, number: int) -> Observed:
    data = p.part(payload, "data")

    def find(place: Place | None, *usual: str) -> str:
        chosen = p.text(place.find(payload)).strip() if place else ""
        return chosen or p.first(payload, *usual) or p.first(data, *usual)

    name = p.line(find(source.event) or p.first(payload, "event", "type", "name")) or "event"
    marks = [p.mark("delivery", delivery, str(number))] if delivery else []
    # An `id` may be that of an order rather than of the event, so it yields to a delivery's, and goes with the name.
    usual_id = "" if delivery else p.first(payload, "id")
    if id_ := find(source.id) if source.id else usual_id:
        marks.append(p.mark("id", name, id_))
    title = find(source.title, "title", "subject", "summary", "message", "text")
    body = find(source.body, "body", "description", "message", "text")
    if not title and not body:
        body = to_json(data or payload).decode()
    shown = p.line(title) or name
    return Observed(
        name,
        payload,
        tuple(marks),
        shown,
        "" if body == shown else p.excerpt(body or (title if title != shown else "")),
        p.link(find(source.link, "url", "link", "html_url")),
        p.urgency(find(source.urgency, "urgency", "severity", "priority", "level"), "medium"),
        p.key(find(source.key) or p.first(payload, "key") or p.first(data, "id")),
    )
