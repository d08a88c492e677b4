"""Compiles a template to Python with Jinja's own compiler, after routing its operations through ours."""

# Jinja's visitors name their methods after its classes.
# ruff: noqa: N802

from collections.abc import Callable, Iterator
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context, Undefined
from jinja2.visitor import NodeTransformer

from anytok.chat.jinja import operations, sandbox, work
from anytok.chat.jinja.authorship import authored
from anytok.chat.jinja.idioms import calls, holds, indexed_list, loop_guard, write_as_it_goes
from anytok.chat.jinja.operations import refusal
from anytok.chat.jinja.sandbox import ENVIRONMENT, LOOP_FIELDS


class Sink:
    """What a program writes to. A place in the output is a number of `parts`."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        # Where each pass of an outermost loop starts, with its item, and where each such loop ends, with None.
        self.passes: list[tuple[int, Any]] = []
        # Where `{% generation %}` blocks start and end, by turns.
        self.generated: list[int] = []

    def tail(self, length: int) -> str:
        """At least the last `length` characters so far, if there are that many."""
        text = ""
        for part in reversed(self.parts):
            work.spend(length + work.ITEM_COST)
            if len(text := part[-length:] + text) >= length:
                break
        return text


# It finds its sink in the context, under SINK, and runs when its first item is asked for.
Program = Callable[[Context], Iterator[None]]
# No template can spell this name.
SINK = "the sink"
ESCAPING_FILTERS = frozenset(["e", "escape", "safe"])
_REFUSED: dict[type, str] = {
    nodes.Extends: "extends",
    nodes.Include: "include",
    nodes.Import: "import",
    nodes.FromImport: "import",
    nodes.Block: "block",
    nodes.ScopedEvalContextModifier: "autoescape",
}
_TYPE_TESTS = {
    "defined": "not isinstance({}, Undefined)",
    "undefined": "isinstance({}, Undefined)",
    "string": "isinstance({}, str)",
    "none": "({}) is None",
}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    nodes.Sub: operations.subtract,
    nodes.Mul: operations.multiply,
    nodes.Pow: operations.power,
    nodes.Mod: operations.modulo,
}


def compile_template(tree: nodes.Template) -> Program:
    """Uses up `tree`."""
    # Adding escaped text to plain text escapes the plain one, so such a sum can't be written term by term.
    escapes = any(node.name in ESCAPING_FILTERS for node in tree.find_all(nodes.Filter))
    if not escapes:
        write_as_it_goes(tree)
    shadows_loop = any(node.name == "loop" and node.ctx != "load" for node in tree.find_all(nodes.Name))
    rewriter = _Rewriter(splits_sums=not escapes, trusts_loop=not shadows_loop)
    generator = _Generator(ENVIRONMENT, None, None, optimized=False)
    generator.namespaces = {
        node.target.name
        for node in tree.find_all(nodes.Assign)
        if isinstance(node.target, nodes.Name) and calls(node.node, "namespace")
    }
    generator.names = names = rewriter.names
    generator.visit(rewriter.visit(tree).set_environment(ENVIRONMENT))
    exec(generator.stream.getvalue(), names)  # type: ignore[attr-defined]
    # These replace what the generated code has just imported from Jinja.
    names.update(LoopContext=sandbox.loop_over, Namespace=work.Namespace)
    program: Program = names["root"]
    return program


def _size(node: nodes.Node) -> int:
    texts = (constant.value for constant in node.find_all(nodes.Const) if isinstance(constant.value, str))
    return 1 + sum(1 for _ in node.find_all(nodes.Node)) + sum(map(len, texts)) // 256


def _terms(node: nodes.Expr) -> list[nodes.Expr]:
    terms = []
    while isinstance(node, nodes.Add):
        terms.append(node.right)
        node = node.left
    return [node, *reversed(terms)]


def _is_constant(node: nodes.Node) -> bool:
    if isinstance(node, nodes.List | nodes.Tuple):
        return all(map(_is_constant, node.items))
    return isinstance(node, nodes.Const)


class _Rewriter(NodeTransformer):
    """Our objects stand in the tree as `EnvironmentAttribute`s, which no template can write."""

    def __init__(self, splits_sums: bool, trusts_loop: bool) -> None:
        self.splits_sums, self.trusts_loop = splits_sums, trusts_loop
        # How many loops, macros and captured blocks stand around the node that is being visited.
        self.depth = 0
        self.names: dict[str, Any] = {
            "environment": ENVIRONMENT,
            "ListLoop": sandbox.ListLoop,
            "as_text": operations.as_text,
            "attribute": sandbox.attribute,
            "item": sandbox.item,
        }

    def name(self, value: Any) -> nodes.Expr:
        name = f"given_{len(self.names)}"
        self.names[name] = value
        return nodes.EnvironmentAttribute(name)

    def apply(self, function: Callable[..., Any], *arguments: Any) -> nodes.Expr:
        return nodes.Call(self.name(function), list(arguments), [], None, None)

    def text(self, node: nodes.Expr) -> nodes.Expr:
        if isinstance(node, nodes.TemplateData) or (isinstance(node, nodes.Const) and isinstance(node.value, str)):
            return self.visit(node)  # type: ignore[no-any-return]
        return nodes.MarkSafe(self.visit(node))

    def operand(self, node: nodes.Expr, pay: Callable[..., Any] | None) -> Any:
        """One that is only compared, so that its authorship doesn't matter."""
        if _is_constant(node):
            return node
        is_boolean = isinstance(node, nodes.Compare | nodes.Not)
        return self.apply(pay, self.visit(node)) if pay and not is_boolean else self.visit(node)

    def is_number(self, node: nodes.Node) -> bool:
        """Whether it is sure to be a small one, with which nothing takes long."""
        if isinstance(node, nodes.Add | nodes.Sub):
            return self.is_number(node.left) and self.is_number(node.right)
        if isinstance(node, nodes.Getattr):
            return self.trusts_loop and node.node == nodes.Name("loop", "load") and node.attr in LOOP_FIELDS
        if isinstance(node, nodes.Filter):
            return node.name == "length"
        return isinstance(node, nodes.Const) and isinstance(node.value, int)

    def spend(self, units: int) -> nodes.Node:
        return nodes.ExprStmt(self.apply(work.spend, nodes.Const(units)))

    def note_pass(self, item: nodes.Expr) -> nodes.Node:
        place = nodes.Tuple([nodes.EnvironmentAttribute("len(parts)"), item], "load")
        return nodes.ExprStmt(nodes.Call(nodes.EnvironmentAttribute("note_pass"), [place], [], None, None))

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        if type(node) in _REFUSED:
            raise refusal(f"the tag {_REFUSED[type(node)]}")
        cost = _size(node) if isinstance(node, nodes.Macro | nodes.CallBlock) else 0
        is_free = isinstance(node, nodes.Sub) and (self.is_number(node.left) or self.is_number(node.right))
        nests = isinstance(node, nodes.For | nodes.Macro | nodes.CallBlock | nodes.AssignBlock | nodes.FilterBlock)
        self.depth += nests
        super().generic_visit(node)
        self.depth -= nests
        if isinstance(node, nodes.Macro | nodes.CallBlock):
            node.body.insert(0, self.spend(cost))
        elif isinstance(node, nodes.Call | nodes.Filter | nodes.Test):
            node.dyn_args = node.dyn_args and self.apply(operations.listed, node.dyn_args, nodes.Const(work.ITEM_COST))
            node.dyn_kwargs = node.dyn_kwargs and self.apply(work.compared, node.dyn_kwargs)
        elif isinstance(node, nodes.Pair):
            node.key = self.apply(work.compared, node.key)
        elif isinstance(node, nodes.BinExpr) and type(node) in _ARITHMETIC and not is_free:
            return self.apply(_ARITHMETIC[type(node)], node.left, node.right)
        return node

    def visit_Const(self, node: nodes.Const) -> nodes.Expr:
        work.small(node.value)
        return self.name(authored(node.value)) if isinstance(node.value, str) else node

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Expr:
        return self.name(authored(node.data))

    def visit_Output(self, node: nodes.Output) -> nodes.Output:
        parts: list[nodes.Expr] = []
        for child in node.nodes:
            terms = _terms(child)
            # If one term is a string then all must be, which joining the output checks.
            if self.splits_sums and any(isinstance(t, nodes.Const) and isinstance(t.value, str) for t in terms):
                parts += map(self.visit, terms)
            elif len(terms) > 1:
                parts.append(self.apply(operations.written_sum, *map(self.visit, terms)))
            else:
                parts += map(self.text, child.nodes if isinstance(child, nodes.Concat) else [child])
        return nodes.Output(parts)

    def visit_Add(self, node: nodes.Add) -> nodes.Expr:
        if isinstance(node.right, nodes.Const) and not isinstance(node.right.value, str):
            return nodes.Add(self.visit(node.left), self.visit(node.right))
        return self.apply(operations.add, *map(self.visit, _terms(node)))

    def visit_Concat(self, node: nodes.Concat) -> nodes.Expr:
        return self.apply(operations.concatenate, *map(self.text, node.nodes))

    def visit_Compare(self, node: nodes.Compare) -> nodes.Expr:
        # Comparing with a constant takes no longer than the constant is, unless it is sought in something else.
        sides = node.expr, node.ops[0].expr
        free = len(node.ops) == 1 and any(_is_constant(side) or self.is_number(side) for side in sides)
        node.expr = self.operand(node.expr, None if free else work.compared)
        for other in node.ops:
            pay = operations.searched if other.op in ("in", "notin") else None if free else work.compared
            other.expr = self.operand(other.expr, pay)
        return node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Expr:
        value, key = self.visit(node.node), node.arg
        if isinstance(key, nodes.Slice):
            bounds = (self.visit(bound or nodes.Const(None)) for bound in (key.start, key.stop, key.step))
            return self.apply(operations.sliced, value, *bounds)
        if isinstance(key, nodes.Const) and isinstance(key.value, str):
            return nodes.Getitem(value, key, "load")
        return self.apply(sandbox.item, value, self.visit(key))

    def visit_Call(self, node: nodes.Call) -> nodes.Expr:
        is_simple = all(map(_is_constant, node.args[:1])) and not (node.kwargs or node.dyn_args or node.dyn_kwargs)
        self.generic_visit(node)
        if isinstance(node.node, nodes.Getattr):
            method = sandbox.SHORTCUTS.get(node.node.attr) if is_simple else None
            node.args[:0] = node.node.node, nodes.Const(node.node.attr)
            node.node = self.name(method or sandbox.call_method)
        else:
            node.args.insert(0, node.node)
            node.node = self.name(sandbox.call)
        return node

    def visit_For(self, node: nodes.For) -> list[nodes.Node]:
        if node.recursive:
            raise refusal("a recursive loop")
        cost, guard = _size(node), loop_guard(node)
        item: nodes.Expr | None = None
        if not self.depth and isinstance(node.target, nodes.Name) and holds(node, nodes.Output, nodes.CallBlock):
            item = nodes.Name(node.target.name, "load")
            if name := indexed_list(node, node.target.name):
                item = self.apply(sandbox.item_of_list, nodes.Name(name, "load"), item)
        self.generic_visit(node)
        if guard:
            node.iter = self.apply(operations.listed_unpaid, node.iter)
            node.body[:0] = self.spend(cost), nodes.If(nodes.Not(guard), [nodes.Break()], [], [])
        else:
            node.iter = self.apply(operations.listed, node.iter, nodes.Const(cost))
        if item is None:
            return [node]
        node.body.insert(0, self.note_pass(item))
        return [node, self.note_pass(nodes.Const(None))]


class _Generator(CodeGenerator):
    """Each statement writes a tuple of strings, and the commonest operations are written in line."""

    names: dict[str, Any]
    # The variables that are likely to be namespaces.
    namespaces: set[str]

    def pop_assign_tracking(self, frame: Frame) -> None:
        """Jinja would also copy each variable for the blocks and the imports that are refused here."""
        self._assign_stack.pop()

    def visit_Test(self, node: nodes.Test, frame: Frame) -> None:
        if node.name not in _TYPE_TESTS or node.args or node.kwargs or node.dyn_args or node.dyn_kwargs:
            super().visit_Test(node, frame)
            return
        before, after = _TYPE_TESTS[node.name].split("{}")
        self.write(f"({before}")
        self.visit(node.node, frame)
        self.write(f"{after})")

    def write_commons(self) -> None:
        super().write_commons()
        self.writeline(f"sink = context[{SINK!r}]")
        self.writeline("parts, note_pass = sink.parts, sink.passes.append")

    def start_write(self, frame: Frame, node: nodes.Node | None = None) -> None:
        self.writeline("parts += (" if frame.buffer is None else f"{frame.buffer}.append((", node)

    def end_write(self, frame: Frame) -> None:
        self.write(",)" if frame.buffer is None else ",))")

    def visit_Scope(self, node: nodes.Scope, frame: Frame) -> None:
        """A `{% generation %}` block, which `break` and `continue` may leave early."""
        note = "sink.generated.append(len(parts))" if frame.buffer is None else "pass"
        self.writeline(note)
        self.writeline("try:")
        self.indent()
        super().visit_Scope(node, frame)
        self.outdent()
        self.writeline(f"finally: {note}")

    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        if node.nodes:
            self.start_write(frame)
            for index, child in enumerate(node.nodes):
                self.write(", " if index else "")
                self.visit(child, frame)
            self.end_write(frame)

    def visit_EnvironmentAttribute(self, node: nodes.EnvironmentAttribute, frame: Frame) -> None:
        self.write(node.name)

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        self.visit(node.node, frame)
        self.write("(")
        # `signature` puts a comma before each argument, and each of our functions takes at least one.
        self.visit(node.args[0], frame)
        rest = nodes.Call(node.node, node.args[1:], node.kwargs, node.dyn_args, node.dyn_kwargs)
        self.signature(rest, frame, {"caller": "caller"} if forward_caller else None)
        self.write(")")

    def visit_MarkSafe(self, node: nodes.MarkSafe, frame: Frame) -> None:
        """The rewriter puts this around a value that is wanted as text."""
        self.write("(value if isinstance(value := ")
        self.visit(node.expr, frame)
        self.write(", str) else as_text(value))")

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        slow = f"attribute(value, {node.attr!r})"
        if isinstance(node.node, nodes.Name) and node.node.name == "loop" and node.attr in LOOP_FIELDS:
            self._by_type(node.node, frame, "ListLoop", f"value.{node.attr}", slow)
        elif isinstance(node.node, nodes.Name) and node.node.name in self.namespaces:
            quick = f"value.values.get({node.attr!r}, {self._absent(work.Namespace(), node.attr)})"
            self._by_type(node.node, frame, "Namespace", quick, slow)
        else:
            self._look_up(node.node, frame, node.attr, slow)

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        key = node.arg.as_const()
        self._look_up(node.node, frame, key, f"item(value, {key!r})")

    def _look_up(self, owner: nodes.Node, frame: Frame, key: str, slow: str) -> None:
        quick = slow if hasattr(dict, key) else f"value.get({key!r}, {self._absent({}, key)})"
        self._by_type(owner, frame, "dict", quick, slow)

    def _absent(self, owner: Any, key: str) -> str:
        name = f"absent_{len(self.names)}"
        self.names[name] = Undefined(obj=owner, name=key)
        return name

    def _by_type(self, node: nodes.Node, frame: Frame, kind: str, quick: str, slow: str) -> None:
        self.write(f"({quick} if type(value := ")
        self.visit(node, frame)
        self.write(f") is {kind} else {slow})")
