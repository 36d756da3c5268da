"""Turns rustdoc's JSON into facts about the public API, none of which names a private module."""

from collections.abc import Iterable, Iterator
from typing import Any

Json = Any

# The compiler's own, which no program can name.
UNSTABLE_TRAITS = {"Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"}
# Stands for a type that a macro keeps to itself, such as pin-project's in its bound for `Unpin`.
PRIVATE = "(private)"


def variant(tagged: Json) -> tuple[str, Json]:
    """The name and contents of a Rust enum, as serde writes it."""
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


def enclosed(opening: str, parts: Iterable[str], closing: str) -> str:
    text = ", ".join(parts)
    return f"{opening}{text}{closing}" if text else ""


class Listing:
    """The `facts` of one build."""

    def __init__(self, document: Json, preferred_paths: set[str]) -> None:
        self.document = document
        root = self.item(document["root"])
        public = list(self.reachable(root["name"], root))
        # An item may gain a second path, which must not change the signatures that name it.
        public.sort(key=lambda entry: (entry[0] in preferred_paths, entry[0]))
        self.paths = {identifier: path for path, identifier in public}
        facts = (fact for entry in public for fact in self.describe(*entry))
        self.facts = {fact for fact in facts if PRIVATE not in fact}

    def item(self, identifier: int) -> Json:
        return self.document["index"].get(str(identifier))

    def reachable(self, prefix: str, module: Json) -> Iterator[tuple[str, int]]:
        for identifier in module["inner"]["module"]["items"]:
            item = self.item(identifier)
            name = item["name"]
            if use := item["inner"].get("use"):
                identifier, name, item = use["id"], use["name"], self.item(use["id"])
                if use["is_glob"]:
                    yield from self.reachable(prefix, item)
                    continue
            yield f"{prefix}::{name}", identifier
            if item and "module" in item["inner"]:
                yield from self.reachable(f"{prefix}::{name}", item)

    def describe(self, path: str, identifier: int) -> Iterator[str]:
        item = self.item(identifier)
        if item is None:
            yield f"{path} = {self.foreign(identifier)}"
            return
        match variant(item["inner"]):
            case "module", _:
                yield f"{path}: mod"
            case "function", function:
                yield f"{path}: {self.function(function)}"
                if function["header"]["is_const"]:
                    yield f"{path}: const"
            case "struct_field", field:
                yield f"{path}: {self.type(field)}"
            case ("constant" | "assoc_const" | "assoc_type" | "type_alias") as kind, inner:
                yield f"{path}: {kind} {self.type(inner['type'])}"
            case ("struct" | "enum" | "variant") as kind, inner:
                generics = self.generics(inner["generics"]) if "generics" in inner else ""
                yield f"{path}: {kind}{generics}"
                yield from self.members(path, item, inner)
                for block in inner.get("impls", []):
                    yield from self.implementation(path, self.item(block)["inner"]["impl"])
            case "trait", trait:
                yield from self.trait(path, trait)
            case kind, _:
                raise NotImplementedError(f"{path} is a {kind}")

    def children(self, path: str, identifiers: Iterable[int]) -> Iterator[str]:
        for identifier in identifiers:
            yield from self.describe(f"{path}::{self.item(identifier)['name']}", identifier)

    def members(self, path: str, item: Json, inner: Json) -> Iterator[str]:
        """Fields or variants. Where a program can match on all of them, one more is a change."""
        shape, body = variant(inner["kind"]) if "kind" in inner else ("enum", inner)
        if isinstance(body, dict):
            members = body["variants" if shape == "enum" else "fields"]
            hides_some = body.get("has_stripped_fields") or body.get("has_stripped_variants")
        else:
            members = [member for member in body or [] if member is not None]
            hides_some = None in (body or [])
        yield from self.children(path, members)
        if not hides_some and "non_exhaustive" not in item["attrs"]:
            names = sorted(self.item(member)["name"] for member in members)
            yield f"{path}: exhaustive {shape}{enclosed(' {', names, '}')}"

    def trait(self, path: str, trait: Json) -> Iterator[str]:
        items = [self.item(identifier) for identifier in trait["items"]]
        required = sorted(
            item["name"] for item in items if not variant(item["inner"])[1].get("has_body")
        )
        yield f"{path}: trait{self.generics(trait['generics'])}: {self.bounds(trait['bounds'])}"
        yield f"{path}: requires {', '.join(required)}"
        if trait["is_dyn_compatible"]:
            yield f"{path}: dyn"
        yield from self.children(path, trait["items"])
        for block in trait["implementations"]:
            yield from self.implementation(path, self.item(block)["inner"]["impl"])

    def implementation(self, path: str, block: Json) -> Iterator[str]:
        trait = block["trait"]
        if block["blanket_impl"] or block["is_negative"]:
            return
        if trait and trait["path"].split("::")[-1] in UNSTABLE_TRAITS:
            return
        generics, target = self.generics(block["generics"]), self.type(block["for"])
        if trait is None:
            yield from self.children(
                f"(impl{generics} {target})" if generics else path, block["items"]
            )
            return
        head = f"{target}: impl{generics} {self.path(trait)}"
        yield head
        types = (item for item in block["items"] if "assoc_type" in self.item(item)["inner"])
        yield from self.children(head, types)

    def function(self, function: Json) -> str:
        signature = function["sig"]
        # Of the parameters' names, only `self` matters to a caller.
        inputs = (
            "self: " * (name == "self") + self.type(kind) for name, kind in signature["inputs"]
        )
        output = f" -> {self.type(signature['output'])}" if signature["output"] else ""
        keywords = "".join(
            f"{word} " for word in ("async", "unsafe") if function["header"][f"is_{word}"]
        )
        return f"{keywords}fn{self.generics(function['generics'])}({', '.join(inputs)}){output}"

    def generics(self, generics: Json) -> str:
        """The same for a bound in angle brackets as for one after `where`."""
        names, limits = [], []
        for parameter in generics["params"]:
            kind, inner = variant(parameter["kind"])
            if not inner.get("is_synthetic"):
                names.append(parameter["name"])
                if kind == "type":
                    limits += [
                        f"{parameter['name']}: {self.bounds([bound])}" for bound in inner["bounds"]
                    ]
        for predicate in generics["where_predicates"]:
            inner = predicate["bound_predicate"]
            limits += [
                f"{self.type(inner['type'])}: {self.bounds([bound])}" for bound in inner["bounds"]
            ]
        return enclosed("<", names + sorted(limits), ">")

    def bounds(self, bounds: Json) -> str:
        def text(bound: Json) -> str:
            match variant(bound):
                case "trait_bound", inner:
                    return ("?" if inner["modifier"] == "maybe" else "") + self.path(inner["trait"])
                case "use", captured:
                    return f"use<{', '.join(variant(name)[1] for name in captured)}>"
                case _, lifetime:
                    return str(lifetime)

        return " + ".join(sorted(map(text, bounds)))

    def type(self, node: Json) -> str:
        match variant(node):
            case "resolved_path", path:
                return self.path(path)
            case "generic" | "primitive" | "lifetime", name:
                return str(name)
            case "type", inner:
                return self.type(inner)
            case "borrowed_ref", inner:
                lifetime = f"{inner['lifetime']} " if inner["lifetime"] else ""
                return f"&{lifetime}{'mut ' * inner['is_mutable']}{self.type(inner['type'])}"
            case "tuple", parts:
                return f"({', '.join(map(self.type, parts))})"
            case "slice", element:
                return f"[{self.type(element)}]"
            case "array", inner:
                return f"[{self.type(inner['type'])}; {inner['len']}]"
            case "impl_trait", bounds:
                return f"impl {self.bounds(bounds)}"
            case "dyn_trait", inner:
                traits = sorted(self.path(each["trait"]) for each in inner["traits"])
                return f"dyn {' + '.join(filter(None, [*traits, inner['lifetime']]))}"
            case "qualified_path", inner:
                return f"{self.type(inner['self_type'])}::{inner['name']}"
            case kind, _:
                raise NotImplementedError(f"a type of kind {kind}")

    def path(self, path: Json) -> str:
        if path["id"] in self.paths:
            name = self.paths[path["id"]]
        elif str(path["id"]) in self.document["paths"]:
            name = self.foreign(path["id"])
        else:
            name = PRIVATE
        match variant(path["args"] or "none"):
            case "angle_bracketed", inner:
                parts = [
                    *map(self.type, inner["args"]),
                    *map(self.constraint, inner["constraints"]),
                ]
                return name + enclosed("<", parts, ">")
            case "parenthesized", inner:
                output = f" -> {self.type(inner['output'])}" if inner["output"] else ""
                return f"{name}({', '.join(map(self.type, inner['inputs']))}){output}"
        return name

    def constraint(self, constraint: Json) -> str:
        kind, inner = variant(constraint["binding"])
        value = f" = {self.type(inner)}" if kind == "equality" else f": {self.bounds(inner)}"
        return f"{constraint['name']}{value}"

    def foreign(self, identifier: int) -> str:
        """An item with no public path here, by its crate and name: the modules between may move."""
        crate, *rest = self.document["paths"][str(identifier)]["path"]
        return "::".join(["std" if crate in ("core", "alloc") else crate, *rest[-1:]])
