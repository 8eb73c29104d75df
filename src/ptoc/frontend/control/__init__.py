"""Plain Python control flow on symbolic values.

Operator overloading cannot run both arms of an `if`, or see an assignment. So each function that a kernel calls is
compiled again from its source, with its control flow turned into calls of `hooks`.
"""

from ptoc.frontend.control.hooks import call as converted

__all__ = ["converted"]
