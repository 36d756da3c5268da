"""Checks that the library still has the whole public API of its release.

    python3 -B scripts/api          Fail if a line of the release's listing no longer holds.
    python3 -B scripts/api --list   Print today's listing.

A line is one fact that a program can rely on, after the feature that provides it. Additions pass.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from listing import Json, Listing

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "tests/released/v1/api.txt"
CORE = "core"


def manifest() -> Json:
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["packages"][0]


def implied(feature: str, features: dict[str, list[str]]) -> set[str]:
    """The crate's own features that turning on `feature` turns on."""
    if feature not in features:
        return set()
    return {feature}.union(*(implied(other, features) for other in features[feature]))


def rustdoc_command(scratch: Path) -> tuple[list[str], dict[str, str]]:
    """Has Cargo check the dependencies, and tell how it would run rustdoc with every feature.

    Running rustdoc ourselves lets one build of the dependencies serve each set of features.
    """
    recorder = scratch / "rustdoc"
    recorder.write_text(
        f"#!{sys.executable}\nimport json, os, sys\nprint(json.dumps([sys.argv[1:], dict(os.environ)]))"
    )
    recorder.chmod(0o755)
    # An argument that is new each time, or Cargo would find the docs up to date.
    unique = f"--crate-version={scratch.name}"
    command = ["cargo", "rustdoc", "--quiet", "--locked", "--lib", "--all-features", "--", unique]
    printed = subprocess.check_output(
        command, cwd=ROOT, env=os.environ | {"RUSTDOC": str(recorder)}
    )
    arguments, environment = json.loads(printed)
    del environment["CARGO_MAKEFLAGS"]  # It names the pipes of a Cargo that has ended.
    for_cargo = (unique, "--error-format", "--json")
    return [argument for argument in arguments if not argument.startswith(for_cargo)], environment


def document(arguments: list[str], environment: dict[str, str], features: set[str]) -> Json:
    """rustdoc's JSON of the library with only these features."""
    command = ["rustdoc", "-Zunstable-options", "--output-format=json", "--cap-lints=allow", "-o-"]
    rest = iter(arguments)
    for argument in rest:
        if argument in ("--cfg", "-o"):
            next(rest)
        else:
            command.append(argument)
    command += [f'--cfg=feature="{feature}"' for feature in features]
    # The JSON is an unstable feature of rustdoc.
    unlocked = environment | {"RUSTC_BOOTSTRAP": "1"}
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=unlocked))


def facts_by_feature(package: Json, released_names: set[str]) -> dict[str, set[str]]:
    features = package["features"]
    # A major version of a crate whose types are in the API is part of it.
    versions = {
        dependency["name"].replace("-", "_"): major[0]
        for dependency in package["dependencies"]
        if dependency["kind"] is None and (major := re.search(r"(0\.)*\d+", dependency["req"]))
    }
    facts = {}
    with tempfile.TemporaryDirectory() as scratch:
        command = rustdoc_command(Path(scratch))
    for feature in [CORE, *features]:
        on = implied(feature, features)
        listing = Listing(document(*command, on), released_names)
        facts[feature] = listing.facts | {f"{feature} turns on {name}" for name in on}
        named = set(re.findall(r"(\w+)::", " ".join(listing.facts))) & versions.keys()
        facts[feature] |= {f"crate {name} {versions[name]}" for name in named}
    return facts


def main() -> int:
    package = manifest()
    released = RELEASED.read_text()
    facts = facts_by_feature(package, set(re.findall(r"phasetrace(?:::\w+)+", released)))
    if sys.argv[1:] == ["--list"]:
        for feature, own in facts.items():
            smaller = ({CORE} | implied(feature, package["features"])) - {feature}
            for fact in sorted(own.difference(*(facts[other] for other in smaller))):
                print(f"{feature}: {fact}")
        return 0

    lines = [line.split(": ", 1) for line in released.splitlines()]
    broken = [f"{feature}: {fact}" for feature, fact in lines if fact not in facts.get(feature, ())]
    for line in broken:
        print(f"gone or changed: {line}", file=sys.stderr)
    print(f"{len(lines) - len(broken)} of the release's {len(lines)} facts hold.")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
