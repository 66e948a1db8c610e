"""Chooses what a message is tried on, from the command line."""

import os
from argparse import Namespace

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_environment
from shelfscope.cli.opening import opened
from shelfscope.sources.snapshot import Snapshot
from shelfscope.trials.endpoint import endpoint, split_model
from shelfscope.trials.sender import Sender
from shelfscope.trials.subject import HOST_NOTICE, OnCatalog, OnHost, Subject


def subject_of(args: Namespace, snapshot: Snapshot | None) -> Subject:
    """The host that `--host` names, or else the Catalog on `--model`."""
    if args.host:
        return OnHost(HostBuilder.from_files(args.host, host_environment(args)))
    to = endpoint(*split_model(args.model), os.environ)
    return OnCatalog(snapshot or opened(args), to)


def prepare(subject: Subject, sender: Sender) -> None:
    """Say what a host may do, or refuse a cap that cannot be kept. A host names its model later."""
    if isinstance(subject, OnCatalog):
        sender.budget.check_priced(subject.to.model)
    else:
        output.say(HOST_NOTICE)
