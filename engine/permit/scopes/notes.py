"""Optional prose, such as a note, which would otherwise have to earn every range a second time."""

from engine.permit.scopes.cases import APPROVALS_FOR_A_VALUE, Case, History
from engine.permit.scopes.kinds import Kind, kind_of
from engine.permit.scopes.names import read_name
from engine.permit.scopes.terms import Anything, Fields
from engine.permit.scopes.widening import DISTINCT_TO_WIDEN, repeats


def with_note(history: History, case: Case) -> Case | None:
    """The same case with a note added, if that was approved twice inside it and never rejected.

    It does not work the other way round: a justification may be why a larger amount was approved.
    """
    names = {name for at, _ in history.approvals for name in history.answers[at].params}
    for name in sorted(names - case.term.fields.keys() - history.reader.declared.keys()):
        if not _is_a_note(history, name):
            continue
        term = Fields(fields={**case.term.fields, name: Anything(of="text")})
        inside = [at for at, answer in enumerate(history.answers) if term.covers(answer.value)]
        if len(inside) >= APPROVALS_FOR_A_VALUE and all(history.answers[at].approved for at in inside):
            return Case(term, inside, rejections=[], forgiven=[], firm=True)
    return None


def _is_a_note(history: History, name: str) -> bool:
    """Whether all that was approved under this name is prose that does not repeat."""
    approved = (history.answers[at].value.fields for at, _ in history.approvals)
    values = [fields[name] for fields in approved if name in fields]
    keys = [value.key for value in values]
    if len(set(keys)) < DISTINCT_TO_WIDEN or repeats(keys):
        return False
    return all(kind_of(read_name(name), value) is Kind.TEXT for value in values)
