"""Whether a call's arguments fit its tool's schema."""

from shelfscope.base.errors import invalid
from shelfscope.catalog.schema import helper_process, validity
from shelfscope.catalog.schema.validation import BrokenSchema, failures

# How the error's subject and its recovery start, when it is the arguments that are at fault.
DO_NOT_FIT = "the arguments do not fit: "
FIT_THIS_SCHEMA = "Send arguments that fit this schema: "


def argument_errors(schema: str, args: object) -> list[str]:
    """Each way in which `args` breaks the schema. Raises BrokenSchema or HelperFailed."""
    fault = validity.fault(schema)
    if fault:
        raise BrokenSchema(f"at {fault.pointer or 'its root'}, {fault.message}")
    if '"pattern":"' in schema or '"patternProperties":' in schema:
        return helper_process.judge(schema, args)
    return failures(schema, args)


def check_fit(name: str, schema: str, args: object) -> None:
    """Raise an AxError unless `args` fit. It says whether they, the schema or we are at fault."""
    action = f"call {name}"
    try:
        found = argument_errors(schema, args)
    except BrokenSchema as error:
        recovery = "Fix the schema where the tool is defined. The arguments were not checked."
        raise invalid(action, f"the tool's schema is broken: {error}", recovery) from None
    except helper_process.HelperFailed as error:
        subject = f"shelfscope's helper process for patterns failed: {error}"
        recovery = "Call again. Neither the schema nor the arguments were judged."
        raise invalid(action, subject, recovery) from None
    if found:
        raise invalid(action, DO_NOT_FIT + "; ".join(found), FIT_THIS_SCHEMA + schema)
