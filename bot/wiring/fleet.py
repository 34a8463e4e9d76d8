"""Fleet alerts, from files and from triggers."""

from bot.wiring.core import Acting, Delivering, Registries
from bot.wiring.observing import Observing
from engine.config.settings import Settings
from engine.nudges.fleet import OUTAGE, Outages
from engine.nudges.fleet_config import check
from engine.nudges.fleet_files import FLEET_FILES, AlertFiles
from engine.nudges.fleet_reports import Reports
from engine.nudges.nudges import Nudges
from engine.store.database import Store


def wire_fleet(
    settings: Settings,
    to: Registries,
    store: Store,
    delivering: Delivering,
    acting: Acting,
    observing: Observing,
    nudges: Nudges,
) -> None:
    check(settings)
    fleet = settings.fleet
    reports = Reports(fleet, nudges, delivering.directory, delivering.messages)
    outages = Outages(fleet, store, acting.requests, reports)
    files = AlertFiles(fleet.folder, fleet.every, store, outages)
    observing.batches.remediate = outages.hear_event
    to.worker.register(OUTAGE, outages.attend)
    to.worker.register(FLEET_FILES, files.scan)
    to.on_start.append(files.resume)
