"""Learning, its commands, and the nudge that tells of a new habit."""

from datetime import timedelta
from functools import partial

from bot.commands.checkpoints import CheckpointCommands
from bot.commands.learned import LearnedCommands
from bot.wiring.core import Acting, Delivering, Permitting, Registries
from engine.config.settings import Settings
from engine.learn.checkpoints import Checkpoints
from engine.learn.effects import Effects
from engine.learn.erasing import Erasing
from engine.learn.learnings import ANSWERED, APPLY, Learnings
from engine.learn.limits import Limits
from engine.learn.scans import SCAN, SCAN_NOW, Scans
from engine.memory.forgetting import FORGOTTEN, Forgetting
from engine.nudges.desk import Desk
from engine.nudges.nudges import Notice, Nudges
from engine.store.database import Store
from engine.store.models import Learning
from engine.store.transactions import Tx
from engine.think.ideas import Ideas

INSIGHT_LASTS = timedelta(days=3)


def wire_learning(
    settings: Settings,
    to: Registries,
    store: Store,
    delivering: Delivering,
    permitting: Permitting,
    acting: Acting,
    forgetting: Forgetting,
    ideas: Ideas,
    nudging: Desk,
) -> None:
    directory, messages, requests = delivering.directory, delivering.messages, acting.requests
    effects = Effects(delivering.profiles, permitting.guardrails, requests)
    learnings = Learnings(Limits(settings, permitting.gate), effects, requests)
    scans = Scans(settings, store, directory, messages, learnings, ideas, nudging.agenda)
    acting.actions.built_in[APPLY] = learnings.action
    learnings.on_workflow.append(partial(_tell, nudging.nudges))
    learnings.on_retired.append(partial(_untell, nudging.nudges))
    forgetting.erasers.append(Erasing(learnings, requests, messages, forgetting).erase)
    # One at a time, so that scans do not add up to a delay.
    to.worker.register(SCAN, scans.on_schedule, 1)
    to.worker.register(SCAN_NOW, scans.on_demand, 1)
    to.worker.register_write(ANSWERED, learnings.answered)
    to.follow_people(scans.resume)
    LearnedCommands(settings.learning, learnings, directory).register(to.commands)
    CheckpointCommands(Checkpoints(learnings, permitting.grants, messages), directory).register(to.commands)


async def _tell(nudges: Nudges, tx: Tx, learning: Learning) -> None:
    body = f"{learning.text}\n/learned shows the evidence, and can unlearn it."
    notice = Notice(
        "pattern_insight", learning.id, "low", "A habit of yours", tx.now + INSIGHT_LASTS, body, asked=True
    )
    await nudges.raise_(tx, learning.person, notice)


async def _untell(nudges: Nudges, tx: Tx, learning: Learning) -> None:
    if nudge := await nudges.find(learning.person, learning.id):
        await nudges.close(tx, nudge, "expired")
        if learning.state == "forgotten":
            nudge.body = FORGOTTEN
            await nudges.rewrite(tx, nudge)
