"""A table at the end of an attempt in which nothing went against it."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING

import attrs

from rowmill.pipeline.loading.known import Known
from rowmill.pipeline.loading.selected import Selected, Share
from rowmill.pipeline.loading.staging import Staging
from rowmill.pipeline.loading.survey import Survey
from rowmill.pipeline.loading.table import Table, TableAttempt
from rowmill.pipeline.planning.plan import TypePlan

if TYPE_CHECKING:
    from rowmill.pipeline.rejects.fates import RejectKey
    from rowmill.pipeline.rejects.file import Refusal


@attrs.frozen(eq=False, slots=False)
class Staged:
    attempt: TableAttempt
    known: Known
    plan: TypePlan | None = None
    """The final one. None if there was nothing to read."""
    staging: Staging | None = None
    """None also if only the types were wanted."""

    @property
    def table(self) -> Table:
        return self.attempt.table

    @property
    def selected(self) -> Selected:
        return self.attempt.selected

    def counts(self, share: Share | None = None) -> Counter[str]:
        """What became of the rows, and what they did to an output, which by default is the first store."""
        if not self.staging:
            return Counter(read=self.survey.rows, written=self.survey.rows)
        shares = self.selected.taking
        if not (share := share or next((each for each in shares if each.output.store), next(iter(shares), None))):
            return self.staging.counts
        replaced = share.output.store.replaced_rows if share.output.store else 0
        return self.staging.counts_of(share) + Counter(deleted=replaced)

    @cached_property
    def rejected_again(self) -> dict[RejectKey, Refusal]:
        return self.staging.rejects.among(self.selected.rejects) if self.staging and self.staging.rejects else {}

    @cached_property
    def survey(self) -> Survey:
        return Survey.of(self.attempt.lineage, self.attempt.inputs, self.known.examined)
