"""The part of an emitter that does not depend on the vendor's API: functions, control flow and values."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import ClassVar, Final

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.transforms.dead_code_elimination import would_be_trivially_dead

from ptoc.dialects.ascendc.launcher import launch_name, launcher_of
from ptoc.dialects.elements.types import F32
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto.analysis.ranges import Range, Ranges
from ptoc.dialects.pto.attributes import KernelKind
from ptoc.dialects.pto.hardware import stated_kind
from ptoc.dialects.pto.mixed import mixed_kernel_of
from ptoc.dialects.pto.sorts import MERGE_COUNTS
from ptoc.lowering.ascend.cpp import routines
from ptoc.lowering.ascend.cpp.code import Code, call, prefix, scalar_type, type_name
from ptoc.lowering.ascend.cpp.names import Names
from ptoc.lowering.ascend.cpp.scalars import Scalars
from ptoc.lowering.ascend.cpp.text import Text
from ptoc.lowering.ascend.ownership import device_functions

_LONGEST_INLINED: Final = 56


class CppPrinter(ABC):
    """Prints a module. A subclass spells its own types and ops."""

    DEVICE: ClassVar[str]
    """The qualifiers of a function that kernels call."""
    RESERVED: ClassVar[tuple[str, ...]] = ()
    """Lower-case names of the API, which no variable may hide."""
    KNOWN_RANGES: ClassVar[Mapping[type[Operation], Range]] = {}

    def __init__(self) -> None:
        self.text = Text()
        self.names = Names(self.RESERVED)
        self.ranges = Ranges(self.KNOWN_RANGES)
        self.scalars = Scalars(self.code, self.ranges)
        self.launchers: list[str] = []
        """The heading of each that has been printed."""
        self._codes: dict[SSAValue, Code] = {}
        self._uses = Counter[SSAValue]()
        self._functions: dict[str, str] = {}
        self._returned: list[Code] = []

    @abstractmethod
    def is_kernel(self, function: func.FuncOp) -> bool:
        """Whether the function gets a launcher. The others are device functions."""

    @abstractmethod
    def kernel_qualifiers(self, functions: Sequence[func.FuncOp]) -> str:
        """Of the kernel that runs one function, or the two halves of a mixed kernel."""

    @abstractmethod
    def only_on(self, kind: KernelKind) -> AbstractContextManager[None]:
        """Encloses the code that one kind of core runs in a mixed kernel."""

    @abstractmethod
    def handle_type(self, type: Attribute) -> str | None:
        """The spelling of a type that is not a scalar's; a pointer's starts with `__gm__ `."""

    @abstractmethod
    def print_statement(self, op: Operation) -> bool:
        """Prints one of the subclass's ops, and defines its results. False if the op is not one of them."""

    def print_kernel_body(self, function: func.FuncOp) -> None:
        self.print_block(function.body.block)

    def hidden_parameters(self, functions: Sequence[func.FuncOp]) -> Sequence[tuple[Code, str]]:
        """Those of a kernel that its launcher fills in, each with the expression for it."""
        return ()

    # Values

    def code(self, value: SSAValue) -> Code:
        return self._codes[value]

    def bind(self, value: SSAValue, code: Code) -> None:
        """Has every use of the value spell out `code`."""
        self._codes[value] = code

    def name(self, value: SSAValue, default: str = "v") -> Code:
        """Binds the value to a new identifier, which the caller declares."""
        self._codes[value] = Code(self.names.claim(value.name_hint or default), self.type_of(value))
        return self._codes[value]

    def declare(self, value: SSAValue, code: Code, default: str = "v") -> None:
        """Evaluates `code` here, into a constant."""
        name = self.name(value, default)
        self.text.add(
            f"{name.type} const {name} = {code};" if "*" in name.type else f"const {name.type} {name} = {code};"
        )

    def define(self, value: SSAValue, code: Code) -> None:
        """For an expression without effects: leaves it to its only use, unless it has a name or is long."""
        is_inlined = self._uses[value] == 1 and value.name_hint is None and len(code.text) <= _LONGEST_INLINED
        # Within one expression, a compiler may fuse a product into a sum.
        if code.text.isidentifier() or (is_inlined and not isinstance(value.owner, arith.MulfOp)):
            self.bind(value, code)
        else:
            self.declare(value, code)

    def type_of(self, value: SSAValue) -> str:
        owner = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
        assert owner is not None
        return self._spell(value.type, owner)

    def port_type(self, function: func.FuncOp, position: int, type: Attribute, *, is_result: bool) -> str:
        """The type of a result of the function, or of a parameter if it has no body."""
        return self._spell(type, function)

    def is_used(self, value: SSAValue) -> bool:
        return self._uses[value] > 0

    def _spell(self, type: Attribute, user: Operation) -> str:
        if (scalar := scalar_type(type)) is not None:
            return type_name(scalar)
        if type == MERGE_COUNTS:
            return "const int16_t*"
        if (spelling := self.handle_type(type)) is None:
            raise error_at(user, f"a value of type {type} cannot be used in code for an Ascend core")
        return spelling

    @contextmanager
    def braces(self, heading: str) -> Generator[None]:
        if heading == "else":
            self.text.lines[-1] += " else {"
        else:
            self.text.add(f"{heading} {{".lstrip())
        self.text.depth += 1
        with self.names.scope():
            yield
        self.text.depth -= 1
        self.text.add("}")

    # Functions

    def print_module(self, module: ModuleOp) -> list[str]:
        """The paragraphs of the file that follow its includes."""
        # The first half of a mixed kernel stands for both.
        functions = [each for each in device_functions(module) if each is self._launched_with(each)[0]]
        launchers: dict[str, func.FuncOp] = {}
        for function in functions:
            name = function.sym_name.data
            if self.is_kernel(function):
                symbol = launcher_of(function).symbol
                if launchers.setdefault(symbol, function) is not function:
                    raise error_at(function, f"another kernel already has the launcher name {symbol}")
            # The suffix keeps a function called `exp` or `select` apart from the C library's.
            suffix = "" if function.is_declaration else "_kernel" if self.is_kernel(function) else "_device"
            self._functions[name] = self.names.claim(
                (launch_name(function) if self.is_kernel(function) else name) + suffix
            )

        called = {op.callee.string_value() for op in module.walk() if isinstance(op, func.CallOp)}
        paragraphs: list[str] = []
        for function in functions:
            if function.is_declaration or function.sym_name.data in called:
                with self.names.scope(), self._paragraph(paragraphs):
                    self.text.add(f"{self._device_heading(function)};")
        for function in functions:
            if not function.is_declaration:
                self._print_function(function, paragraphs)
        return [*routines.definitions(self.scalars.routines, self.DEVICE), *paragraphs]

    def _launched_with(self, function: func.FuncOp) -> Sequence[func.FuncOp]:
        """Itself, or both halves of its kernel."""
        kernel = mixed_kernel_of(function) if self.is_kernel(function) else None
        return [function] if kernel is None else kernel.functions

    @contextmanager
    def _paragraph(self, paragraphs: list[str]) -> Generator[None]:
        self.text = Text()
        yield
        paragraphs.append("\n".join(self.text.lines))

    def _print_function(self, function: func.FuncOp, paragraphs: list[str]) -> None:
        for each in self._launched_with(function):
            self._count_uses(self._only_block(each.body))
        with self.names.scope(), self._paragraph(paragraphs):
            self.text.come_from(location_of(function))
            if self.is_kernel(function):
                self._print_kernel(function)
            else:
                with self.braces(self._device_heading(function)):
                    self.print_block(function.body.block)

    def _device_heading(self, function: func.FuncOp) -> str:
        """Several results are returned through references."""
        inputs, outputs = function.function_type.inputs, function.function_type.outputs
        results = [self.port_type(function, *each, is_result=True) for each in enumerate(outputs)]
        if function.is_declaration:
            parameters = [self.port_type(function, *each, is_result=False) for each in enumerate(inputs)]
        else:
            parameters = [f"{name.type} {name}" for name in (self.name(argument, "arg") for argument in function.args)]
        self._returned = [Code(self.names.claim("result"), type) for type in results] if len(results) > 1 else []
        parameters += (f"{result.type}& {result}" for result in self._returned)
        qualifiers = self.DEVICE.replace(" inline", "") if function.is_declaration else self.DEVICE
        name = self._functions[function.sym_name.data]
        return f"{qualifiers} {results[0] if len(results) == 1 else 'void'} {call(name, *parameters)}"

    def _print_kernel(self, function: func.FuncOp) -> None:
        name, self._returned = self._functions[function.sym_name.data], []
        functions = self._launched_with(function)
        parameters: list[Code] = []
        for argument, *others in zip(*(each.args for each in functions), strict=True):
            parameter = code = self.name(argument, "arg")
            if (scalar := scalar_type(argument.type)) is not None and scalar.is_half:
                parameter = Code(parameter.text, type_name(F32))
                code = self.scalars.narrowed(parameter, scalar)
            parameters.append(parameter)
            for each in argument, *others:
                self.bind(each, code)
        declarations = [f"{parameter.type} {parameter}" for parameter in parameters]
        hidden = self.hidden_parameters(functions)
        heading = call(name, *declarations, *(f"{parameter.type} {parameter}" for parameter, _ in hidden))
        with self.braces(f'extern "C" {self.kernel_qualifiers(functions)} void {heading}'):
            for each in functions:
                with self.only_on(stated_kind(each) or KernelKind.VECTOR) if len(functions) > 1 else nullcontext():
                    self.print_kernel_body(each)

        self.text.come_from(None)
        self.text.add("")
        blocks, stream = self.names.claim("blocks"), self.names.claim("stream")
        on_host = (f"uint32_t {blocks}", f"void* {stream}", *(each.removeprefix("__gm__ ") for each in declarations))
        self.launchers.append(f'extern "C" void {call(launcher_of(function).symbol, *on_host)}')
        with self.braces(self.launchers[-1]):
            launch = call(f"{name}<<<{blocks}, 0, {stream}>>>", *parameters, *(value for _, value in hidden))
            self.text.lines.append(f"    {launch};")

    def _count_uses(self, block: Block) -> None:
        for op in reversed(block.ops):
            for region in op.regions:
                for inner in region.blocks:
                    self._count_uses(inner)
            if not self._is_dead(op):
                self._uses.update(op.operands)
            if isinstance(op, scf.ForOp):
                self._uses.update((op.ub, op.step))  # They are evaluated on every iteration, so they deserve a name.

    def _is_dead(self, op: Operation) -> bool:
        """Like `is_trivially_dead`, but a use by an op that goes unprinted does not count."""
        is_unused = bool(op.results) and not op.regions and not any(map(self.is_used, op.results))
        return is_unused and would_be_trivially_dead(op)

    # Statements

    def print_block(self, block: Block, yielded: Sequence[Code] = ()) -> None:
        """Prints the ops, and assigns what the block yields to the variables `yielded`."""
        for op in block.ops:
            if self._is_dead(op):
                continue
            self.ranges.visit(op)
            if isinstance(op, scf.YieldOp):
                self._assign(yielded, op.operands)
            elif not isinstance(op, scf.ConditionOp):
                self._print_op(op)

    def _print_op(self, op: Operation) -> None:
        if isinstance(op, arith.ConstantOp) and op.result.type == MERGE_COUNTS:
            return self.bind(op.result, Code("nullptr"))  # nothing reads the counts
        if op.dialect_name() in ("arith", "math", "builtin") and (codes := self.scalars.expressions(op)):
            for result, code in zip(op.results, codes, strict=True):
                if isinstance(op, arith.ConstantOp):
                    self.bind(result, code)
                elif self.is_used(result) or len(codes) == 1:
                    self.define(result, code)
            return
        match op:
            case func.ReturnOp(operands=[value]):
                self.text.add(f"return {self.code(value)};")
            case func.ReturnOp():
                self._assign(self._returned, op.operands)
            case _:
                self.text.come_from(location_of(op))
                if not self._print_control_flow(op) and not self.print_statement(op):
                    raise error_at(op, f"'{op.name}' cannot be used in code for an Ascend core")

    def _print_control_flow(self, op: Operation) -> bool:
        match op:
            case scf.ForOp():
                self._print_for(op)
            case scf.WhileOp():
                self._print_while(op)
            case scf.IfOp():
                results = self._variables(op.results)
                with self.braces(f"if ({self.code(op.cond)})"):
                    self.print_block(op.true_region.block, results)
                if results or (len(op.false_region.blocks) > 0 and len(op.false_region.block.ops) > 1):
                    with self.braces("else"):
                        self.print_block(op.false_region.block, results)
            case scf.ExecuteRegionOp():
                results = self._variables(op.results)
                with self.braces(""):
                    self.print_block(self._only_block(op.region), results)
            case func.CallOp():
                name, arguments = self._functions[op.callee.string_value()], [*map(self.code, op.arguments)]
                if len(op.results) == 1:
                    self.declare(op.results[0], call(name, *arguments))
                else:
                    self.text.add(f"{call(name, *arguments, *self._variables(op.results))};")
            case _:
                return False
        return True

    def _print_for(self, op: scf.ForOp) -> None:
        counter, *arguments = op.body.block.args
        carried = self._variables(arguments, op.iter_args)
        for result, variable in zip(op.results, carried, strict=True):
            self.bind(result, variable)
        with self.names.scope():
            # A narrower counter could overflow on its last step.
            name = Code(self.name(counter, "i").text, "int64_t")
            self.bind(counter, name)
            step = f"++{name}" if self.ranges.of(op.step) == Range.exactly(1) else f"{name} += {self.code(op.step)}"
            with self.braces(f"for (int64_t {name} = {self.code(op.lb)}; {name} < {self.code(op.ub)}; {step})"):
                self.print_block(op.body.block, carried)

    def _print_while(self, op: scf.WhileOp) -> None:
        before, after = op.before_region.block, op.after_region.block
        condition = before.last_op
        assert isinstance(condition, scf.ConditionOp)
        carried, results = self._variables(before.args, op.arguments), self._variables(op.results)
        with self.braces("while (true)"):
            self.print_block(before)
            self._assign(results, condition.args)
            with self.braces(f"if ({prefix('!', self.code(condition.condition), 'bool')})"):
                self.text.add("break;")
            for argument, variable in zip(after.args, results, strict=True):
                self.bind(argument, variable)
            self.print_block(after, carried)

    def _variables(self, values: Iterable[SSAValue], initial: Sequence[SSAValue] = ()) -> list[Code]:
        variables = [self.name(value) for value in values]
        for position, variable in enumerate(variables):
            start = f" = {self.code(initial[position])}" if initial else "{}" if "<" not in variable.type else ""
            self.text.add(f"{variable.type} {variable}{start};")
        return variables

    def _assign(self, variables: Sequence[Code], values: Sequence[SSAValue]) -> None:
        """Assigns all at once: a new value that mentions a variable assigned before it is saved first."""
        assigned: set[str] = set()
        changes: list[str] = []
        for variable, code in zip(variables, map(self.code, values), strict=True):
            if code.text == variable.text:
                continue
            if not assigned.isdisjoint(code.words()):
                saved = Code(self.names.claim(f"next_{variable}"))
                self.text.add(f"{variable.type} {saved} = {code};")
                code = saved
            changes.append(f"{variable} = {code};")
            assigned.add(variable.text)
        for change in changes:
            self.text.add(change)

    def _only_block(self, region: Region) -> Block:
        assert region.parent is not None
        if len(region.blocks) != 1:
            raise error_at(region.parent, "branches between blocks cannot be printed as C++; use scf ops")
        return region.block
