"""A follow-up is something that the speaker owes someone, or has to chase."""

import re

from engine.nudges.detect.sentences import claims, is_denied, sentences

_WHO = r"(?:[\w']+ ){1,3}?"
ANSWERING = (
    rf"get back (?:to|with)(?! (?:work|sleep|bed|it|normal|the gym|basics|running|reading))|follow up|circle back"
    rf"|loop back|come back to (?:you|him|her|them)|write back|reply|respond|revert|let {_WHO}know|touch base"
    rf"|keep {_WHO}(?:posted|updated|in the loop)|check (?:in |back )?with|check back|reach out|report back"
    r"|be in touch|get in touch|chase"
)
_CONTACT = (
    rf"{ANSWERING}|(?:call|ring|phone)(?! it | in sick)|e ?mail|text|message|dm|ping|nudge|send|forward|share|answer"
    rf"|introduce|intro|connect {_WHO}with|loop {_WHO}in|(?:drop|shoot|give) {_WHO}an? (?:line|note|call|ring|\w*mail"
    rf"|message|answer|update)|(?:get|give) {_WHO}(?:feedback|an answer|over to)|get (?:you|him|her|them) (?:the|a)"
    rf"|shoot {_WHO}the|pass {_WHO}(?:on|along)"
    r"|write to|thank|return [\w']+ call|check (?:in )?on|confirm with|update (?:you|him|her|them)"
)
_SOFTLY = (
    r"(?:(?:also|just|still|really|definitely|probably|then|try (?:to|and)|make sure (?:to|i)|be sure to) )*"
)
_ME = r"(?:^|:| i| we| and| ok| okay| sure| yes| yeah| oh| also| btw)"
_PROMISES = (
    rf"{_ME} {_SOFTLY}(?:will|shall|(?:am |are )?going to|plan to) {_SOFTLY}(?:{_CONTACT}|look into|find out)",
    rf" let me {_SOFTLY}(?:[\w']+ ){{0,6}}?(?:{ANSWERING})",
    rf" (?:i|we) will (?:[\w']+ ){{1,8}}?and (?:{_CONTACT})",
    rf"{_ME} {_SOFTLY}(?:have )?(?:need to|have to|got to|must|should|ought to|want to|meant to|forgot to"
    rf"|(?:am )?supposed to|keep (?:meaning|forgetting) to|(?:been )?meaning to) {_SOFTLY}(?:{_CONTACT})",
    rf" (?:remind me(?: \w+){{0,3}}? to|remember to|not (?:let me )?forget to|todo|to do|note to self) "
    rf"(?:: )?(?:{_CONTACT})",
    rf"{_ME} {_SOFTLY}owe (?!it |you one|you big|my |everything|a lot|so much|nothing|\w+ one $)\w+",
    rf"{_ME} (?:have )?(?:just |also )?(?:told {_WHO}|said (?:to {_WHO})?)"
    r"(?:that )?(?:i would|i will|id|we would|we'd|we will)(?! be | never | love | like | rather )",
    rf"{_ME} (?:have )?(?:just |also )?(?:promised(?! myself)|(?:agreed|offered) to (?:{_CONTACT}))",
    r"(?:^|:) (?:follow up (?:with|on|about|re|needed)|circle back|chase|get back to(?! work)|check in with)",
    r" (?:waiting|waits) (?:on|for) (?:me|my (?:reply|answer|response|feedback|notes|comments|input|decision|review))",
    r" (?:(?:waiting (?:on|for)|expecting|expects) (?:[\w']+ ){1,4}from me"
    r"|(?:waiting|expecting) to hear (?:back )?from)",
    r" action items? (?:for me|:)",
)
_PROMISE = re.compile(f"(?:{'|'.join(_PROMISES)}) ")
_OUTSTANDING = re.compile(
    rf"{_ME} (?:still )?(?:have not|never|have yet to) (?:yet )?(?:repl(?:y|ied)|respond(?:ed)?|answer(?:ed)?"
    r"|(?:got|gotten|get|written|wrote) back|follow(?:ed)? up|sent|called|emailed) "
)
_ANY_CUE = re.compile(
    r" (?:will|shall|to|let|must|should|todo|note|owe|told|said|promised|follow|circle|chase|check|waiting|waits"
    r"|expecting|expects|action|not|never) "
)
_DID = (
    r"sent|replied|responded|answered|got(?:ten)? back|followed up|circled back|called|rang|phoned|emailed|texted"
    r"|messaged|pinged|chased|shared|forwarded|introduced|spoke|talked|wrote back|heard back|checked in|reached out"
    r"|paid|submitted|filed|finished|completed|renewed|signed|delivered|handed|returned|booked|shipped|gave"
)
_DONE = re.compile(
    rf"{_ME} (?:have )?(?:(?:just|finally|already|now) )*(?:{_DID}|done with) "
    rf"|(?: is| are|'s| been| all| now) (?:now |all |finally )?(?:done|sorted|{_DID}) "
    rf"|^ (?:\S+ ){{1,3}}(?:done|{_DID}) $"
)
_DONE_WORDS = frozenset(re.findall(r"\w+", f"{_DID} done sorted"))
_NOT_YET = re.compile(
    r" (?:will|would|going to|need|needs|must|should|once|when|until|almost|nearly|half|be|get) "
)
_ALREADY = re.compile(r" and (?:i )?(?:did|have done)| already (?:did|done)| which i did ")


def find_follow_up(text: str) -> str | None:
    """The sentence that leaves something owing, as it was typed."""
    for sentence in sentences(text):
        if not _ANY_CUE.search(sentence.plain) or _ALREADY.search(sentence.plain):
            continue
        for clause in claims(sentence):
            found = _PROMISE.search(clause)
            if (found and not is_denied(f"{clause[: found.end() + 4]} ")) or _OUTSTANDING.search(clause):
                return sentence.typed
    return None


def find_done(text: str) -> str | None:
    """The clause that says that something has been done."""
    for sentence in sentences(text):
        for clause in claims(sentence) if _DONE_WORDS.intersection(sentence.plain.split()) else ():
            if _DONE.search(clause) and not is_denied(clause) and not _NOT_YET.search(clause):
                return clause
    return None
