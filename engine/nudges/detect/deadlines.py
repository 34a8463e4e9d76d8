"""A deadline is a date to come, by which something has to be done."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from engine.nudges.detect.dates import Mention, has_a_date, mentions
from engine.nudges.detect.follow_ups import ANSWERING
from engine.nudges.detect.sentences import Sentence, claims, is_denied, sentences

_WORK = (
    r"submit|file|pay|renew|finish|complete|deliver|send|hand|turn in|return|sign|register|apply|book|cancel"
    r"|ship|review|prepare|prep|write|finali[sz]e|fix|confirm|rsvp|upload|publish|order|wrap up|approve|draft"
    r"|update|post|mail|email|respond|reply|decide|settle|transfer|enrol+|claim|fill|sort|release|launch|get"
)
_NAMES_ONE = (
    r"due(?! to (?!be |submit|deliver|pay)| diligence| course| respect| credit)|deadlines?|cut ?off|closing date"
    r"|(?:is|are) due to (?:the )?\w+ (?:on|by)|hard stop|drop dead date|(?:is|are) (?:needed|required) (?:for|on)"
    r"|expir(?:es?|y|ing|ation)|lapses|runs? out|at the latest|no[t]? later than|payable"
    r"|(?:last|final) (?:day|date|chance|call) (?:to|for)|(?:have|has|got|gave (?:me|us)) (?:only )?(?:until|till?)"
    r"|(?:days?|weeks?|hours?) (?:left )?to (?:" + _WORK + r")|up for renewal|renews|valid (?:until|till)"
    r"|(?:applications?|registrations?|submissions?|entries|nominations|enrol+ment|cfp|window|portal|voting|bids?"
    r"|call for \w+|sign ?ups?|trial|offer|lease|warranty|tender|round|early bird)"
    r"(?: \w+){0,4}? (?:closes?|ends?|shuts)"
)
_OBLIGES = (
    r"needs?|needed|(?:have|has|got) to|must|(?:i|we) (?:really )?should|supposed to|meant to|required?|requires"
    r"|wants|expect(?:s|ing|ed)|asked|promised|committed|agreed|owe|not (?:let me )?forget|remember to|make sure"
    r"|remind me|reminder|todo|to do|owed|(?:if|unless) (?:i|we)(?: do not)?"
)
_FINISHED = r"done|ready|finished|submitted|filed|paid|signed|sent|in|out|completed?|delivered"
_DEADLINE = re.compile(f" (?:{_NAMES_ONE}) ")
_OBLIGED = re.compile(f" (?:{_OBLIGES}) ")
_OBLIGED_TO_WORK = re.compile(
    rf" (?:{_OBLIGES}) (?:\w+ ){{0,2}}(?:(?!get )(?:{_WORK})|be (?!in |out )(?:{_FINISHED})|go (?:out|in|live)"
    rf"|(?:get|have) (?:\w+ ){{1,4}}(?:{_FINISHED})) | expect(?:s|ing) (?:the|my|our|an?) (?:\w+ ){{1,3}}on "
)
_TO_WORK = re.compile(rf"(?:^|:| to| will| please| pls) (?:{_WORK}|have) | (?:{_FINISHED}) (?=by |before )")
_BOUND = re.compile(
    r" (?:by (?:(?:\d\S*|[ap]m|the|end|of|day|eod|cob|noon|midday|midnight|lunch\w*|close|business|first|thing|early"
    r"|late|around|about|on|start|morning|mid|latest) ){0,5}"
    r"|(?:before|within|ahead of|prior to|in time for) (?:\S+ ){0,4})$"
)
_ANY_CUE = re.compile(f" (?:by|before|within|ahead|prior|{_NAMES_ONE}|{_OBLIGES}) ")
_MOVED = re.compile(
    r" (?:moved|pushed|extended|postponed|brought forward|shifted|slipped|changed|bumped|now) "
)
_BEHIND = re.compile(
    r" (?:was|were|had|missed|met|hit|beat|made|already|ago|yesterday|passed|expired|managed|behind us)(?<! be made) "
    r"|^ (?:i |we )?(?:have )?(?:just |finally )?(?:sent|submitted|filed|paid|finished|renewed|handed|delivered) "
)
_HEARSAY = re.compile(r" (?:was|were) (?:just )?(?:told|asked|reminded|informed)")
# What comes by itself is nothing to do.
_HAPPENS = re.compile(
    r" (?:(?:baby|rain|snow|storm|frost|train|bus|flight|parcel|package|album|movie|episode|season|milk)(?:'s)?"
    r" (?:\w+ ){0,2}(?:due|expected|expires)|due (?:back|home|to arrive)|forecast says|weather|arrive"
    r"|(?:she|wife|sister|friend)(?:'s| is) due|due (?:an?|for a|some)|be (?:at|back|home|there|up|asleep|in bed)"
    r"|(?:dinner|lunch|breakfast)(?:'s| is| will be) ready"
    r"|needs? (?:a |some |more )?(?:coffee|nap|break|holiday|vacation|drink|sleep)) "
)
# Someone else is to do it. A word before the verb is its subject, unless it is one of these.
_NO_OTHER = (
    "i|we|you|me|us|it|that|which|and|then|also|just|still|really|definitely|probably|absolutely|totally|so|ok|okay"
    "|oh|ugh|yes|yeah|btw|have|am|self|reminder|today|tomorrow"
)
_THEIR_TASK = re.compile(
    rf" (?:(?!(?:{_NO_OTHER}) )[a-z]+ (?:will|would|must|should|(?:has|needs|promised|agreed|committed) to"
    r"|(?:is|are) (?:going|supposed|meant|due) to)|they (?:need|have) to|s?he'(?:d|ll)|they'(?:d|ll))"
    rf" (?!(?:ship|launch|release|renew|post|publish) (?:by|on|before)|get (?:{_FINISHED})|have to|need)"
    rf"(?:{_WORK}|have) | (?:he|she|they) (?:has|have) (?:until|till?) "
)
# It is someone else's, unless it is a bill or belongs to something in the speaker's care.
_THEIR_THING = re.compile(
    r"^ (?:(?:btw|fyi|apparently|oh|and|also) )*(?:his|her|their"
    r"|my (?:sister|brother|friend|colleague|coworker|cousin|neighbou?r|roommate|flatmate|niece|nephew)'s"
    r"|(?!(?:\w*day|tomorrow|tonight|week|month|year|car|van|dog|cat|kid|team|company|client|it|that|there)'s)\w+'s)"
    r" (?!due|got|not|now|still|up |(?:\w+ )?(?:invoice|bill|payment|fee|rent|gift|present|reference))"
    r"(?:\w+ ){0,3}?(?:is|are|due|deadline|expires?|runs) "
)
_INVOLVED = re.compile(r" (?:i|me|we|us|our) ")
_ANSWERING = re.compile(rf" (?:will|would) (?:\w+ )?(?:{ANSWERING}) ")


@dataclass(frozen=True)
class Deadline:
    # The sentence, as it was typed.
    quote: str
    due: datetime
    # Otherwise only the day was given, and `due` is its end.
    timed: bool
    # It takes the place of an earlier date.
    moved: bool = False


def find_deadline(text: str, said_at: datetime, zone: ZoneInfo) -> Deadline | None:
    return next(find_deadlines(text, said_at, zone), None)


def find_deadlines(text: str, said_at: datetime, zone: ZoneInfo) -> Iterator[Deadline]:
    """One for each sentence at most."""
    for sentence in sentences(text):
        if (
            has_a_date(sentence.plain)
            and _ANY_CUE.search(sentence.plain)
            and (found := _read(sentence, said_at.astimezone(zone)))
        ):
            yield found


def _read(sentence: Sentence, now: datetime) -> Deadline | None:
    is_named, is_obliged, found = False, False, None
    for clause in claims(sentence):
        moved = _MOVED.search(clause)
        named = bool(_DEADLINE.search(clause))
        if is_denied(clause) or _HAPPENS.search(clause) or _is_anothers(clause, sentence):
            is_named = is_obliged = False
            continue
        if not moved and _BEHIND.search(_HEARSAY.sub("", clause)):
            is_named = named and " due " in clause
            continue
        # In "the tax return is due, so Friday it is", the date has a clause of its own.
        carried = (is_named or is_obliged) and (bool(moved) or len(clause.split()) <= 4)
        dates = [one for one in mentions(clause, now) if one.at > now]
        binding = [one for one in dates if named or carried or _binds(clause, one)]
        if binding and (moved or not found):
            one = binding[-1] if moved else _nearest_the_cue(binding)
            found = Deadline(sentence.typed, one.at, one.timed, bool(moved))
        is_named, is_obliged = is_named or named, bool(_OBLIGED_TO_WORK.search(clause))
    return found


def _is_anothers(clause: str, sentence: Sentence) -> bool:
    """In "Jo's form is due Friday and I have to sign it", it is the speaker's after all."""
    if _THEIR_THING.search(clause):
        return not _INVOLVED.search(sentence.plain)
    found = _THEIR_TASK.search(clause)
    return bool(
        found
        and not _INVOLVED.search(clause[: found.end()])
        and not _DEADLINE.search(clause[: found.start()])
    )


def _binds(clause: str, date: Mention) -> bool:
    if _BOUND.search(date.lead) or clause.startswith("within ", len(date.lead)):
        return bool(_OBLIGED.search(clause) or _TO_WORK.search(clause)) and not _ANSWERING.search(clause)
    return bool(_OBLIGED_TO_WORK.search(clause))


def _nearest_the_cue(dates: list[Mention]) -> Mention:
    """In "the slides for Friday are due Wednesday", it is the second."""
    return next((one for one in dates if _BOUND.search(one.lead) or _DEADLINE.search(one.lead)), dates[0])
