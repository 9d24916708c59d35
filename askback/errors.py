"""Every error that askback raises. A message names the cause and the way out."""

from collections.abc import Mapping


class AskbackError(Exception):
    """The base of every askback error."""


class SettingsError(AskbackError, ValueError):
    """A flag, environment variable or constructor setting cannot be used."""


class FormError(AskbackError, TypeError):
    """A schema cannot be shown as an elicitation form."""


class InvalidAnswer(AskbackError, ValueError):
    """An answer does not fit its form. `problems` maps each field to what is wrong with it."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        self.problems = dict(problems)
        listed = "; ".join(f"{field}: {problem}" if field else problem for field, problem in problems.items())
        super().__init__(f"The answer does not fit the form ({listed}).")


class QuestionClosed(AskbackError):
    """The question takes no answer. `state` is answered, expired, withdrawn or unknown."""

    def __init__(self, question_id: str, state: str) -> None:
        self.question_id = question_id
        self.state = state
        why = {"answered": "was already answered", "expired": "has expired", "withdrawn": "was withdrawn"}
        super().__init__(f"Question {question_id} {why.get(state, 'does not exist')}.")


class LimitReached(AskbackError):
    """A documented limit refuses the work for now."""


class DatabaseError(AskbackError):
    """The database cannot be used."""


class DatabaseUnavailable(DatabaseError):
    """The database is busy or out of reach, and the same work may succeed later.

    If the connection broke during a commit, that commit may or may not have happened.
    """
