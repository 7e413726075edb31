"""How long jobs tell their caller what they are doing."""

import warnings


class Progress:
    """Silent, but for warnings. The command line draws a subclass."""

    def stage(self, name: str, steps: int | None = None) -> None:
        """A stage begins; `steps` is None where its length is unknown."""

    def advance(self, steps: int = 1) -> None:
        """Steps of the current stage are done."""

    def note(self, message: str) -> None:
        """Something worth knowing, such as the chosen columns."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)
