"""What an answer means for an order: an approval, or the true reason why there is none."""

from askback import Answer, Confirmation
from askback_orders.model import Approval
from askback_orders.text import storable
from askback_orders.views import Reason

_UNANSWERED: dict[Reason, str] = {
    "expired": "The question expired before an answer came. The user may not have seen it.",
    "invalid_answer": "The answer that came back did not fit the form, so it does not count.",
    "withdrawn": "The question was withdrawn before an answer came.",
    "unreachable": "This host cannot show questions and the inbox is off, so nobody was asked.",
}
# Some hosts answer by themselves without showing the question; only the inbox is sure to have shown it.
_FROM_HOST: dict[Reason, str] = {
    "declined": "The host declined the question, with or without showing it to anyone.",
    "cancelled": "The host cancelled the question, with or without showing it to anyone.",
    "unticked": "The host sent the form back with confirm set to false.",
}
_FROM_INBOX: dict[Reason, str] = {
    "declined": "The question was declined in the inbox.",
    "cancelled": "The question was dismissed in the inbox.",
    "unticked": "The question was answered in the inbox with confirm set to false.",
}
_BY_ACTION: dict[str, Reason] = {"decline": "declined", "cancel": "cancelled", "accept": "unticked"}


class NotConfirmed(Exception):
    """A question ended without the answer that would let the call go on."""

    def __init__(self, answer: Answer) -> None:
        self.reason: Reason = answer.reason or _BY_ACTION[answer.action]
        details = _UNANSWERED | (_FROM_INBOX if answer.route == "inbox" else _FROM_HOST)
        self.detail = details[self.reason]
        super().__init__(self.detail)


def approval_of(confirmation: Confirmation) -> Approval:
    if not confirmation:
        raise NotConfirmed(confirmation)
    return Approval(confirmation.id, storable(confirmation.by or ""), confirmation.route or "")
