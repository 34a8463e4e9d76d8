"""Stored people and keys, and replies that hold a secret."""

from functools import partial

from bot.address import Address
from bot.commands.people import PeopleCommands
from bot.people.blanking import BLANK, blank_in_chat, blank_when_sent
from bot.people.leaving import hand_over
from bot.people.roster import Roster
from bot.wiring.core import Acting, Delivering, Registries
from engine.config.settings import Settings


def wire_people(
    settings: Settings, to: Registries, delivering: Delivering, acting: Acting, address: Address
) -> None:
    roster, directory, messages = Roster(settings), delivering.directory, delivering.messages
    # What is to be withdrawn must not first be put to the owner.
    handing_over = partial(hand_over, acting.requests, directory)
    to.on_start[:0] = [roster.yield_to_config, handing_over]
    to.on_people.insert(0, handing_over)
    messages.on_delivered.append(blank_when_sent)
    to.worker.register_write(BLANK, partial(blank_in_chat, messages))
    PeopleCommands(roster, directory, address.sign_in_link).register(to.commands)
