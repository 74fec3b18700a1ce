"""From a row of any layout to an entry: a screenshot, and what is marked on it."""

from groundflow.data.layouts.entry import conversation

__all__ = ["conversation"]
