"""Turn the files people really have into typed tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rowmill.schema.errors import RowmillError, RowmillWarning
