"""Words each text of a run twice: in the operator's language for display, and in English for the journal."""

from collections.abc import Callable, Sequence

from nodetriage.base.language import ENGLISH, current, speaking
from nodetriage.base.retold import retold

Translations = dict[str, dict[str, str]]  # by language, then by the English text


def as_told(text: str, translations: Translations) -> str:
    """Translate a journal text into the current language. Parts can stay English if the run used another language."""
    return translations.get(current(), {}).get(text) or retold(text)


class Wording:
    """Remembers the English form of each text that it has worded."""

    def __init__(self) -> None:
        self.language = current()
        self._english: dict[str, str] = {}

    @property
    def is_spoken(self) -> bool:
        """False while a text is worded for the second time, in English."""
        return current() == self.language

    def of_each(self, word: Callable[[], Sequence[str]]) -> Sequence[str]:
        texts = word()
        if self.language != ENGLISH:
            with speaking(ENGLISH):
                self._english.update(zip(texts, word(), strict=False))
        return texts

    def of(self, word: Callable[[], str]) -> str:
        return self.of_each(lambda: [word()])[0]

    def english(self, text: str) -> str:
        return self._english.get(text, text)

    def again(self, text: str) -> str:
        """Return `text` in the language now being worded, for use inside another text."""
        return text if self.is_spoken else self.english(text)

    @property
    def translations(self) -> Translations:
        texts = {english: text for text, english in self._english.items() if english != text}
        return {self.language: texts} if texts else {}
