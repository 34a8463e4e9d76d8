"""Fleet alerts, from files and from triggers."""

from bot.wiring.core import Acting, Delivering, Registries
from bot.wiring.observing import Observing
from engine.config.settings import Settings
from engine.nudges.desk import Desk
from engine.nudges.fleet import OUTAGE, Outages
from engine.nudges.fleet_config import check
from engine.nudges.fleet_files import AlertFiles
from engine.nudges.fleet_reports import Reports
from engine.store.database import Store


def wire_fleet(
    settings: Settings,
    to: Registries,
    store: Store,
    delivering: Delivering,
    acting: Acting,
    observing: Observing,
    nudging: Desk,
) -> None:
    check(settings)
    fleet = settings.fleet
    reports = Reports(fleet, nudging.nudges, delivering.directory, delivering.messages)
    outages = Outages(fleet, store, acting.requests, reports)
    observing.batches.remediate = outages.hear_event
    to.worker.register(OUTAGE, outages.attend)
    if fleet.folder:
        files = AlertFiles(fleet.folder, store, outages)
        nudging.checks.register("fleet_scan", files.scan, fleet.every, vital=True)
