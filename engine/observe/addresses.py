"""Keeping a sync that was made from chat on the public internet."""

import errno
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from aiohttp import AddrInfoType
from yarl import URL

from engine.errors import Invalid

NOT_PUBLIC = "A sync made from chat may read only public addresses."
_NAT64 = ip_network("64:ff9b::/96")


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            return is_public(str(IPv4Address(address.packed[-4:])))
        if address.is_site_local or address.is_reserved or address.sixtofour:
            return False
    return address.is_global and not address.is_multicast


def public_socket(info: AddrInfoType) -> socket.socket:
    """Judges the very address that is dialled, so neither a redirect nor a second DNS answer gets round it."""
    family, kind, protocol, _, address = info
    if not is_public(str(address[0])):
        raise OSError(errno.EACCES, NOT_PUBLIC)
    return socket.socket(family, kind, protocol)


def check_url(text: str, *, allow_private: bool) -> None:
    """What can be told without a look-up."""
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or not text.isprintable() or " " in text:
        raise Invalid("Write a full http or https address.")
    if url.user or url.password or "${" in text:
        raise Invalid("A sync made from chat holds no credentials. Declare this one in the config.")
    with suppress(ValueError):
        if not allow_private and not is_public(url.host):
            raise Invalid(NOT_PUBLIC)
