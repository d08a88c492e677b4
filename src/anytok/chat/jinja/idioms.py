"""Ways of writing a template that are recognized, most because they take quadratic time as they stand."""

from collections.abc import Iterator

from jinja2 import nodes


def calls(node: nodes.Node, function: str) -> bool:
    return isinstance(node, nodes.Call) and node.node == nodes.Name(function, "load")


def holds(node: nodes.Node, *kinds: type[nodes.Node]) -> bool:
    return any(True for _ in node.find_all(kinds))


def loop_guard(loop: nodes.For) -> nodes.Expr | None:
    """A test such that, once it fails at the start of a pass, no pass does anything more.

    Templates often search with a flag in place of `break`, and so take quadratic time for a linear job.
    """
    before, last = loop.body[:-1], loop.body[-1] if loop.body else None
    if not isinstance(last, nodes.If) or loop.else_ or loop.test:
        return None
    if not all(isinstance(node, nodes.Assign) and not holds(node, nodes.Call, nodes.NSRef) for node in before):
        return None
    flag = last.test
    if last.body:
        if last.elif_ or last.else_:
            return None
        while isinstance(flag, nodes.And):
            flag = flag.left
    negated = isinstance(flag, nodes.Not)
    flag = flag.node if isinstance(flag, nodes.Not) else flag
    if not (isinstance(flag, nodes.Getattr) and isinstance(flag.node, nodes.Name)):
        return None
    changing = {name.name for name in loop.find_all(nodes.Name) if name.ctx != "load"} | {"loop"}
    if flag.node.name in changing:
        return None
    copy = nodes.Getattr(nodes.Name(flag.node.name, "load"), flag.attr, "load")
    return nodes.Not(copy) if negated == bool(last.body) else copy


def indexed_list(loop: nodes.For, index: str) -> str | None:
    """The name of the list that a loop over a range goes through, as in `messages[index]`."""
    if calls(loop.iter, "range"):
        for node in loop.find_all(nodes.Getitem):
            if isinstance(node.node, nodes.Name) and node.arg == nodes.Name(index, "load"):
                return node.node.name
    return None


def write_as_it_goes(tree: nodes.Template) -> None:
    """Where all output is gathered by `set ns.text = ns.text ~ more` and written last, writes each `more` at once."""
    last = tree.body[-1] if tree.body else None
    read = last.nodes[0] if isinstance(last, nodes.Output) else None
    if not (isinstance(last, nodes.Output) and isinstance(read, nodes.Getattr) and isinstance(read.node, nodes.Name)):
        return
    owner, target, everything = read.node, nodes.NSRef(read.node.name, read.attr), list(_outside_macros(tree))
    stores = [node for node in everything if isinstance(node, nodes.Name) and node.name == owner.name and node != owner]
    made = next((node for node in tree.body if isinstance(node, nodes.Assign) and [node.target] == stores), None)
    if not (made and isinstance(made.node, nodes.Call) and calls(made.node, "namespace")):
        return
    initial = next((keyword for keyword in made.node.kwargs if keyword.key == read.attr), None)
    appends = [node for node in everything if isinstance(node, nodes.Assign) and node.target == target]
    ends = nodes.Getattr(read, "endswith", "load")
    peeks = [node for node in everything if isinstance(node, nodes.Call) and node.node == ends and _takes_a_text(node)]
    if (
        initial is None
        or [node for node in everything if isinstance(node, nodes.Output | nodes.CallBlock)] != [last]
        or not all(isinstance(node.node, nodes.Concat) and node.node.nodes[0] == read for node in appends)
        # Nothing else reads or sets the text, or hands on the namespace.
        or (everything.count(target), everything.count(read)) != (len(appends), len(appends) + len(peeks) + 1)
        or everything.count(owner) != sum(isinstance(node, nodes.Getattr) and node.node == owner for node in everything)
        or holds(tree, nodes.AssignBlock, nodes.FilterBlock)
        or not all(_has_its_own(macro.body, owner.name) for macro in tree.find_all(nodes.Macro))
    ):
        return
    for peek in peeks:
        tail = nodes.EnvironmentAttribute(f"sink.tail({len(peek.args[0].as_const())})")
        peek.node = nodes.Getattr(tail, "endswith", "load")
    for node in [tree, *everything]:
        for body in (getattr(node, field, []) for field in ("body", "else_")):
            body[:] = [nodes.Output(each.node.nodes[1:]) if each in appends else each for each in body]
    tree.body.insert(tree.body.index(made), nodes.Output([initial.value]))
    made.node.kwargs.remove(initial)
    del last.nodes[0]


def _takes_a_text(call: nodes.Call) -> bool:
    is_alone = len(call.args) == 1 and not call.dyn_args
    return is_alone and isinstance(call.args[0], nodes.Const) and isinstance(call.args[0].value, str)


def _outside_macros(node: nodes.Node) -> Iterator[nodes.Node]:
    for child in node.iter_child_nodes():
        if not isinstance(child, nodes.Macro):
            yield child
            yield from _outside_macros(child)


def _has_its_own(body: list[nodes.Node], name: str) -> bool:
    """Whether `body` uses the variable only after setting it."""

    def uses(node: nodes.Node) -> bool:
        found = [node, *node.find_all((nodes.Name, nodes.NSRef))]
        return any(isinstance(each, nodes.Name | nodes.NSRef) and each.name == name for each in found)

    for node in body:
        if isinstance(node, nodes.Assign) and node.target == nodes.Name(name, "store"):
            return not uses(node.node)
        if isinstance(node, nodes.If):
            branches: list[list[nodes.Node]] = [node.body, node.else_]
            branches.extend([each] for each in node.elif_)
            if uses(node.test) or not all(_has_its_own(branch, name) for branch in branches):
                return False
        elif uses(node):
            return False
    return True
