"""Choosing where muscles attach, for a task and for rupture."""

from myoloop.design.designer import design_muscles
from myoloop.design.outcome import Design

__all__ = ["Design", "design_muscles"]
