"""Nudges, and the checks that raise them."""

from dataclasses import dataclass

from bot.wiring.core import Acting, Delivering, Registries
from bot.wiring.thinking import CALLS_AT_ONCE, Thinking
from engine.config.settings import Settings
from engine.memory.forgetting import Forgetting
from engine.nudges.checks import CHECK, Checks
from engine.nudges.nudges import NUDGE, Nudges
from engine.nudges.wording import Wording
from engine.store.database import Store


@dataclass(frozen=True)
class Nudging:
    nudges: Nudges
    checks: Checks


def wire_nudging(
    settings: Settings,
    to: Registries,
    store: Store,
    thinking: Thinking,
    delivering: Delivering,
    acting: Acting,
    forgetting: Forgetting,
) -> Nudging:
    directory, messages, model = delivering.directory, delivering.messages, thinking.model
    nudges = Nudges(directory, messages, acting.requests, has_model=model.is_set_up)
    checks, wording = Checks(settings.proactive, store), Wording(store, model, nudges)
    delivering.profiles.on_change.append(nudges.follow_settings)
    to.worker.register(NUDGE, wording.attend, CALLS_AT_ONCE)
    to.worker.register(CHECK, checks.attend)
    to.on_start.extend([nudges.resume, checks.resume])
    return Nudging(nudges, checks)
