"""The planners, and the ideas for tasks that they and others may have."""

from datetime import datetime
from zoneinfo import ZoneInfo

from bot.commands.plan import PlanCommands
from bot.wiring.core import Acting, Delivering, Registries
from bot.wiring.thinking import CALLS_AT_ONCE, Thinking
from engine.config.communication import PlannerTimes
from engine.config.settings import Path, Settings
from engine.errors import Invalid
from engine.memory.forgetting import Forgetting
from engine.store.database import Store
from engine.think.ideas import Ideas
from engine.think.planners import PLAN, Planners
from engine.think.plans import HORIZONS, Plans, schedule_from


def wire_planning(
    settings: Settings,
    to: Registries,
    store: Store,
    thinking: Thinking,
    delivering: Delivering,
    acting: Acting,
    forgetting: Forgetting,
) -> Ideas:
    _check_times(settings, store.clock())
    directory, messages = delivering.directory, delivering.messages
    plans, ideas = Plans(thinking.goals, directory, messages), Ideas(acting.requests, directory, messages)
    planners = Planners(store, thinking.model, thinking.backgrounds, directory, plans, ideas)
    messages.on_delivered.append(ideas.seen)
    delivering.profiles.on_change.append(planners.follow_settings)
    forgetting.erasers += [plans.erase, ideas.erase]
    to.worker.register(PLAN, planners.attend, CALLS_AT_ONCE)
    to.follow_people(planners.resume)
    PlanCommands(plans, planners).register(to.commands)
    return ideas


def _check_times(settings: Settings, now: datetime) -> None:
    places: dict[Path, PlannerTimes | None] = {
        ("proactive",): settings.proactive.planners,
        ("user_communication",): settings.user_communication.planners,
        **{
            ("users", name, "communication"): user.communication.planners
            for name, user in settings.users.items()
        },
    }
    for path, times in places.items():
        for period in HORIZONS:
            try:
                if phrase := getattr(times, period, None):
                    schedule_from(period, phrase, now, ZoneInfo("UTC"))
            except Invalid as error:
                raise settings.fault(str(error), *path, "planners", period) from None
