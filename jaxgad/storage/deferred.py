"""Parts of a model that cost further fits or scorings, which most runs never need."""

from collections.abc import Callable


class Deferred[Value]:
    """A value that is computed when it is first read, or when the model is saved."""

    def __init__(self, source: Callable[[], Value] | Value) -> None:
        self._source = source

    @property
    def value(self) -> Value:
        if callable(self._source):
            self._source = self._source()
        return self._source
