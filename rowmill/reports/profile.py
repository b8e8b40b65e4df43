"""A dataset that can present itself."""

from rowmill.pipeline.dataset import Dataset
from rowmill.schema.overriding import override


class Profile(Dataset):
    """A Dataset that prints as `rowmill profile` does."""

    @override
    def __str__(self) -> str:
        from rowmill.reports.profile_text import profile_text

        return profile_text(self, 120)

    def to_html(self, title: str = "data") -> str:
        """One self-contained page."""
        from rowmill.reports.profile_html import profile_html

        return profile_html(self, title)

    def to_json(self) -> str:
        """The text that `--json` prints."""
        from rowmill.reports.profile_json import profile_json

        return profile_json(self)
