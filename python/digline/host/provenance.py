"""A run's provenance: from what a tracker saw, to the sources and digests that the run stores."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from digline.core.provenance import MISSING, CaseDigests
from digline.core.run import Run, Sources
from digline.errors import RefusedError
from digline.host.file_tracker import HTTP, Access, FileTracker
from digline.host.loader.python import Loaded, Spec
from digline.host.sources import (
    changed_invocation,
    changed_sources,
    env_digests,
    listing_digest,
    tree_digest,
)
from digline.run.suite import Suite


class Provenance:
    """Records one run of `suite`, which is the loaded one or a trial's part of it.

    A replay carries the record of the run `replayed`.
    """

    def __init__(
        self, loaded: Loaded, suite: Suite, target: str | None = None, replayed: Run | None = None
    ) -> None:
        assert loaded.tracker is not None, "the suite was loaded for a gate only"
        self._loaded, self._at_load, self._replayed = loaded, loaded.tracker, replayed
        self.tree, self.tracker = self._at_load.tree, self._at_load.copy()
        self._patterns = [str(pattern) for pattern in suite.sources]
        # Taken before any call, since a target may change its case.
        self.digests = CaseDigests(suite.cases, suite.assertions, self.tree.top)
        if suite is loaded.suite:
            self._at_load.case_digests = self.digests
        self.conditions = Sources(
            suite=Spec(loaded.spec).key_in(self.tree, loaded.file),
            target=Spec(target, "target").key_in(self.tree) if target and not replayed else "",
            env=env_digests(suite.env),
        )
        # A file none of whose cases is in the suite is for something else, such as examples.
        if case_files := self._at_load.of_kind("read_cases"):
            ids = {case.id for case in loaded.suite.cases}
            self.tracker.extend(
                ("cases", key) for key, read in case_files.items() if not ids.isdisjoint(read)
            )
        declared = self.tree.digests([*self.tree.lock_files(), *self._declared(refuse_empty=True)])
        self.tracker.extend(("read", key, digest) for key, digest in declared.items())

    def start(self, target: object, settings: str) -> None:
        """Take note of the loaded `target`, and of the digest of its and the judges' settings."""
        self.conditions = self.conditions._replace(settings=settings)
        if getattr(target, "is_behind_a_url", False) is True:
            self.tracker.add(Access("unseen", HTTP))
        self._add_modules()

    def drain(self) -> list[Access]:
        """What the journal does not have yet."""
        if self.tracker.unseen and not (self._patterns or self._replayed):
            self.tracker.read_tracked()
        return self.tracker.drain()

    def unseen_note(self) -> str | None:
        """For the plan, if the application's code is out of sight."""
        if not self.tracker.unseen or self._patterns or self._replayed:
            return None
        if self.tree.tracked is None:
            effect = "and without git no edit to it will make this run stale"
        else:
            effect = "so an edit to any file that git tracks will make this run stale"
        return (
            f"the application's code is out of sight ({self.tracker.unseen}), {effect}. "
            'To name its files, give the suite sources = ["src/**"]'
        )

    def changed_since(self, sources: Sources) -> list[str]:
        """What is not as it was under `sources`, and so keeps their results from being reused."""
        changed = changed_sources(sources, self.tree, self._patterns, self._loaded.directory)
        # The gate may lack a git-ignored file. A run that lacks it would give other answers.
        changed += [
            key
            for key, digest in sources.ignored.items()
            if digest != MISSING
            and not (os.path.isabs(key) or os.path.lexists(self.tree.path(key)))
        ]
        changed += changed_invocation(sources, self.conditions)
        if not changed:
            known = {*sources.files, *sources.ignored}
            modules = self.tracker.of_kind("module").keys() - known
            changed = sorted(modules - self.tree.ignored(modules))
        return list(dict.fromkeys(changed))

    def add_remote(self, accesses: Iterable[Access]) -> list[str]:
        """Add a Dask worker's accesses. Gives the files that it has otherwise than this process."""
        own = self._at_load.of_kind("read") | self._at_load.of_kind("module")
        differing = set()
        for access in accesses:
            if (
                access.kind in ("read", "module")
                and own.get(access.key, access.value) != access.value
            ):
                differing.add(access.key)
            else:
                self.tracker.add(access)
        differing -= self.tracker.of_kind("written").keys()
        return sorted(differing - self.tree.ignored(differing)) if differing else []

    def of_journal(
        self, conditions: Mapping[str, Any], accesses: Iterable[Iterable[Any]]
    ) -> Sources:
        """The sources of an unfinished run, as far as it got."""
        tracker = FileTracker(self.tree)
        tracker.extend(accesses)
        known = {name: conditions[name] for name in Sources._fields if name in conditions}
        return self._sources(tracker, Sources(**known))

    def inherit(self, sources: Sources) -> None:
        """Add the sources of results that are reused, which `changed_since` found unchanged."""
        for key, digest in {**sources.files, **sources.ignored}.items():
            if key.endswith("/"):
                self.tracker.add(Access("listed", key, self.tree.entries(key)))
            elif digest == MISSING:
                self.tracker.add(Access("missing", key))
            else:
                self.tracker.add(Access("read", key, digest))
        cases = self.tracker.of_kind("cases")
        self.tracker.extend(("data", key) for key in cases if key in sources.files)
        self.tracker.extend(("written", key) for key in sources.all_skipped() - cases.keys())
        if sources.unseen:
            self.tracker.add(Access("unseen", sources.unseen))

    def recorded_in(self, run: Run) -> Run:
        """The finished `run`, with its sources and its cases' digests."""
        self._add_modules()
        self._add_earlier_runs()
        # What the application looked for and is there now, a library or a subprocess made for it.
        made = self.tracker.of_kind("missing").keys() - self.tracker.of_kind("read").keys()
        self.tracker.extend(
            ("written", key) for key in made if os.path.lexists(self.tree.path(key))
        )
        self.drain()
        sources = self._sources(self.tracker, self.conditions)
        if self._replayed is None:
            return self.digests.recorded_in(run, sources)
        if (then := self._replayed.sources) is None:
            return run
        # The suite's file has the checks, which are what a replay is meant to change.
        own = self._loaded.file and self.tree.key(str(self._loaded.file))
        files = {**sources.files, **{k: v for k, v in then.files.items() if k != own}}
        if then.tracked:  # It stands for every other file, so no more may be listed.
            files = {key: digest for key, digest in files.items() if key in then.files}
        ignored = {**sources.ignored, **{k: v for k, v in then.ignored.items() if k != own}}
        sources = then._replace(
            suite=sources.suite, files=files, ignored=ignored, case_files=sources.case_files
        )
        return self.digests.recorded_in(run, sources, self._replayed)

    def _add_earlier_runs(self) -> None:
        own = {(kind, key) for kind, key, _ in self.tracker.accesses}
        self.tracker.extend(one for one in self._at_load.of_earlier_runs if one[:2] not in own)
        self._at_load.of_earlier_runs = [
            one for one in self.tracker.accesses if one.kind in ("read", "listed", "written")
        ]

    def _add_modules(self) -> None:
        self.tracker.add_imported_modules()
        self.tracker.add_failed_imports()
        self.tracker.add_library_reads()
        if not (self._patterns or self.tracker.unseen):
            self.tracker.add_installed_copy()
        if not (self._loaded.file and self.tree.key(str(self._loaded.file))):
            self.tracker.add(Access("unseen", "the suite is imported from outside the project"))

    def _declared(self, *, refuse_empty: bool = False) -> set[str]:
        keys = set()
        for pattern in self._patterns:
            if not (found := self.tree.matching(pattern, self._loaded.directory)) and refuse_empty:
                raise RefusedError(
                    f"sources has {pattern!r}, which matches no file from "
                    f"{self._loaded.directory}: correct it, or take it out"
                )
            keys.update(found)
        return keys

    def _sources(self, tracker: FileTracker, conditions: Sources) -> Sources:
        read, modules, listed = map(tracker.of_kind, ("read", "module", "listed"))
        cases = {key: read[key] for key in tracker.of_kind("cases") if key in read}
        used, declared = (
            dict.fromkeys(tracker.of_kind("missing"), MISSING) | modules | read,
            self._declared(),
        )
        # A warm cache is only read, and one that is saved at exit is written after this.
        caches = self.tree.by_products(used.keys() - declared)
        output = (tracker.of_kind("written").keys() | caches) - modules.keys()
        left_out = output | (cases.keys() - tracker.of_kind("data").keys())
        files = {key: digest for key, digest in used.items() if key not in left_out}
        # A folder that the application only writes to holds its cache or its logs.
        own = {*map(_folder_of, output), *(f"{key}/" for key in output)} & listed.keys()
        own = {
            one for one in own if not any(key.startswith(one.removeprefix("./")) for key in files)
        }
        listed = {key: entries for key, entries in listed.items() if key not in own}
        tracked = {} if self._patterns else tracker.of_kind("tracked").get("", {})
        # The gate has to leave out the same files, and a run that makes no call writes none.
        in_folders = {key for key in left_out if _folder_of(key) in listed}
        others = {
            *self._at_load.of_kind("read"),
            *declared,
            *self.tree.lock_files(),
            *tracked,
        }
        skipped = in_folders | (left_out & (others | cases.keys()))
        entries = [key for found in listed.values() for key in found or ()]
        ignored = self.tree.ignored([*files, *listed, *entries, *skipped])
        # A folder of ignored files that the application reads is ignored data itself.
        ignored |= listed.keys() & {
            _folder_of(key) for key in ignored if files.get(key, MISSING) != MISSING
        }
        for key, found in listed.items():
            files[key] = listing_digest(found, skipped if key in ignored else skipped | ignored)
        rest = {
            key: digest
            for key, digest in tracked.items()
            if key not in files and key not in skipped
        }
        return conditions._replace(
            files={key: digest for key, digest in files.items() if key not in ignored},
            ignored={key: digest for key, digest in files.items() if key in ignored},
            unseen="" if self._patterns else tracker.unseen,
            tracked=tree_digest(rest) if tracked else "",
            case_files=cases,
            skipped=sorted(skipped - ignored),
            skipped_ignored=sorted(skipped & ignored),
        )


def _folder_of(key: str) -> str:
    return (key.rpartition("/")[0] or ".") + "/"
