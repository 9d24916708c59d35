"""The record of every question and of the call that asked it: meeting point and audit trail."""
