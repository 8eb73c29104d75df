"""Makes a wrong call of a language function an error at the user's line."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from xdsl.utils.exceptions import VerifyException

from ptoc.frontend.tracing.positions import error

P = ParamSpec("P")
R = TypeVar("R")

BUILTINS: dict[str, Callable[..., Any]] = {}
"""The functions of the language by name. A tensor's operators and methods are these."""


def builtin(**aliases: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declares a function of the language. `aliases` maps other keywords that PyPTO has used to its parameters."""

    def declare(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def checked(*args: Any, **keywords: Any) -> R:
            keywords = {aliases.get(name, name): value for name, value in keywords.items()}
            try:
                return function(*args, **keywords)
            except VerifyException as fault:
                raise error(str(fault)) from None
            except TypeError:
                _check_call(function, args, keywords)
                raise

        BUILTINS[function.__name__] = checked
        return checked

    return declare


def _check_call(function: Callable[..., object], args: tuple[object, ...], keywords: dict[str, object]) -> None:
    signature = inspect.signature(function)
    try:
        signature.bind(*args, **keywords)
    except TypeError as fault:
        parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
        usage = signature.replace(parameters=parameters, return_annotation=signature.empty)
        raise error(f"wrong call of {function.__name__}{usage}: {fault}") from None
