"""The gate's decision, as a pure function of the config and of what is known about one proposal."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from engine.config.actions import Action
from engine.config.conditions import Condition, Unevaluable
from engine.config.permissions import Approval, Level
from engine.config.settings import Settings

UNCHECKED = "That could not be checked"
_STRICTNESS = {"autonomous": 0, "notify": 1, "needs_approval": 2, "forbidden": 3}
_RULE_SAYS = {
    "autonomous": "allows it",
    "notify": "allows it with a report",
    "needs_approval": "says to ask",
    "forbidden": "forbids it",
}


@dataclass(frozen=True)
class Proposal:
    action: str
    params: dict[str, Any]
    requester: str
    addressee: str


@dataclass(frozen=True)
class Finding:
    """What one ceiling, rule or grant says. The reason holds no param values, so it can be journalled."""

    level: Level
    source: str
    reason: str
    approval: Approval | None = None
    # Its condition could not be evaluated.
    doubtful: bool = False


UNKNOWN = Finding("needs_approval", "default", "No rule or permission covers this yet.")


@dataclass(frozen=True)
class Verdict:
    level: Level
    source: str
    reason: str
    approvers: tuple[str, ...]
    quorum: int
    holder: str
    high_risk: bool
    # Nothing in the config decides it, so grants apply and answers may earn one.
    learnable: bool
    # The rule or action that says who decides, as it was written.
    approval: Approval


def decide(
    settings: Settings, proposal: Proposal, ceilings: Iterable[Finding] = (), earned: Finding = UNKNOWN
) -> Verdict:
    """Ceilings only tighten. Rules come next, and what was `earned` counts only where no rule matched."""
    action = settings.actions.get(proposal.action) or Action()
    rules = list(_rules(settings, proposal))
    approval = _who_decides(settings, proposal, action, rules)
    high_risk = action.risk == "high"
    limits = [*ceilings, *_constraints(settings, proposal)]
    if high_risk:
        limits.append(Finding("needs_approval", "risk", "This is high risk, so it is always asked."))
    if approval.quorum > 1:
        limits.append(Finding("needs_approval", "quorum", f"It needs {approval.quorum} approvals."))
    winner = _strictest_first([*limits, *(rules or [earned])])[0]
    return Verdict(
        level=winner.level,
        source=winner.source,
        reason=winner.reason,
        approvers=approval.approvers or _addressed(settings, proposal),
        quorum=approval.quorum,
        holder=approval.approvers[0] if approval.approvers else proposal.addressee,
        high_risk=high_risk,
        learnable=not rules and all(limit.level == "notify" for limit in limits),
        approval=approval,
    )


def _addressed(settings: Settings, proposal: Proposal) -> tuple[str, ...]:
    room = settings.rooms.get(proposal.addressee)
    return room.members if room else (proposal.addressee,)


def _who_decides(settings: Settings, proposal: Proposal, action: Action, rules: list[Finding]) -> Approval:
    """If a rule may or may not apply, whoever approves must be enough in either case."""
    named = [
        (rule, rule.approval) for rule in _strictest_first(rules) if rule.approval and rule.approval.is_set
    ]
    sure = max(
        [*(who for rule, who in named if not rule.doubtful), action],
        key=lambda who: (who.quorum, bool(who.approvers)),
    )
    if not (doubtful := [who for rule, who in named if rule.doubtful and who.approvers]):
        return sure
    cases = [(who.approvers or _addressed(settings, proposal), who.quorum) for who in (sure, *doubtful)]
    anyone = tuple(dict.fromkeys(person for people, _ in cases for person in people))
    common = tuple(person for person in anyone if all(person in people for people, _ in cases))
    if len(common) >= (quorum := max(quorum for _, quorum in cases)):
        return Approval(approvers=common, quorum=quorum)
    return Approval(
        approvers=anyone, quorum=max(len(anyone) - len(people) + quorum for people, quorum in cases)
    )


def _strictest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -_STRICTNESS[finding.level])


def _constraints(settings: Settings, proposal: Proposal) -> Iterator[Finding]:
    for index, constraint in enumerate(settings.goal.constraints):
        finding = Finding(constraint.level, f"constraint {index + 1}", f"Constraint: {constraint.text}")
        yield from provided(constraint.when, proposal, finding)


def _rules(settings: Settings, proposal: Proposal) -> Iterator[Finding]:
    for index, rule in enumerate(settings.permissions.rules):
        if fnmatchcase(proposal.action, rule.action):
            where = f" where {rule.when.source}" if rule.when else ""
            reason = f"The rule for {rule.action}{where} {_RULE_SAYS[rule.level]}."
            yield from provided(rule.when, proposal, Finding(rule.level, f"rule {index + 1}", reason, rule))


def provided(condition: Condition | None, proposal: Proposal, finding: Finding) -> Iterator[Finding]:
    """The finding, if its condition holds. A condition that cannot be evaluated never allows."""
    values = {"action": proposal.action, "params": proposal.params, "requester": proposal.requester}
    try:
        if condition is None or condition.holds(values):
            yield finding
    except Unevaluable as cause:
        level: Level = "forbidden" if finding.level == "forbidden" else "needs_approval"
        reason = f"{finding.reason.rstrip('.')}. {UNCHECKED}, as {cause}."
        yield Finding(level, finding.source, reason, finding.approval, doubtful=True)
