"""Earned autonomy as pure functions: what a person's answers support, and what a scope covers."""

from engine.permit.scopes.evidence import Answer, confidence
from engine.permit.scopes.offers import Assessment, assess
from engine.permit.scopes.scope import Scope, chain_parts, first_covering

__all__ = ["Answer", "Assessment", "Scope", "assess", "chain_parts", "confidence", "first_covering"]
