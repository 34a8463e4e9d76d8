"""Webhooks, syncs, triggers and batching."""

from dataclasses import dataclass

from bot.commands.watching import WatchingCommands
from bot.wiring.core import Acting, Delivering, Registries
from bot.wiring.scheduling import Scheduling
from engine.config.settings import Settings
from engine.observe.batches import Batches
from engine.observe.checks import check
from engine.observe.intake import BATCH, PRUNE, Intake
from engine.observe.polls import POLL, Polls, latest_values
from engine.observe.silence import SILENCE, Silence
from engine.observe.trouble import Trouble
from engine.store.database import Store
from engine.store.models import Task
from engine.store.transactions import Tx


@dataclass(frozen=True)
class Observing:
    intake: Intake
    batches: Batches
    polls: Polls


def wire_observing(
    settings: Settings,
    to: Registries,
    store: Store,
    delivering: Delivering,
    acting: Acting,
    scheduling: Scheduling,
) -> Observing:
    check(settings)
    directory, messages = delivering.directory, delivering.messages
    intake = Intake(settings, Trouble(directory, messages))
    batches = Batches(settings, intake, acting.requests, directory, messages, delivering.storms)
    polls, silence = Polls(settings, store, intake, directory, messages), Silence(settings, intake)

    async def start_pruning(tx: Tx) -> None:
        tx.schedule(PRUNE)

    async def check_all_syncs(tx: Tx, _: Task) -> str:
        return await polls.hurry(tx)

    scheduling.tasks.built_in["check_all_syncs"] = check_all_syncs
    scheduling.firing.read_syncs = latest_values
    to.worker.register_write(BATCH, batches.close)
    to.worker.register_write(SILENCE, silence.attend)
    to.worker.register_write(PRUNE, intake.prune)
    to.worker.register(POLL, polls.poll, capacity=8)
    to.on_start.extend([polls.resume, silence.resume, start_pruning])
    (commands := WatchingCommands(settings, polls, directory)).register(to.commands)
    to.status_notes.append(commands.failing)
    return Observing(intake, batches, polls)
