"""Forms: what a question asks for, how each protocol version spells it, and whether an answer fits."""

from askback.forms.fields import Choice, Field, check_answer, fields_of, is_confirmation
from askback.forms.form import Form
from askback.forms.versions import portability_problems

__all__ = ["Choice", "Field", "Form", "check_answer", "fields_of", "is_confirmation", "portability_problems"]
