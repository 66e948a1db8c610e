"""Fitting a JSON value to a msgspec type that rejected it, so that one odd field loses no line."""

import json
from functools import cache
from typing import Any

from msgspec import Raw, inspect

from shelfscope.base.jsontext import MAX_DEPTH, amount, pruned

_type_info = cache(inspect.type_info)


def coerce(value: object, wanted: type) -> Any:
    """A field of the wrong type gets its default. None if `value` as a whole does not fit."""
    return _coerce(value, _type_info(wanted))


def _coerce(value: object, wanted: inspect.Type) -> Any:
    match wanted, value:
        case inspect.UnionType(types=options), _:
            fitted = (_coerce(value, option) for option in options)
            return next((each for each in fitted if each is not None), None)
        case inspect.StructType(cls=cls, fields=fields), dict(record):
            given = (field for field in fields if field.encode_name in record)
            found = {f.name: _coerce(record[f.encode_name], f.type) for f in given}
            return cls(**{name: each for name, each in found.items() if each is not None})
        case inspect.ListType(item_type=item_type), list(items):
            # An item that does not fit becomes an empty one, so the others keep their indexes.
            return [_coerce(item, item_type) or _coerce({}, item_type) for item in items]
        case inspect.RawType(), _:
            return Raw(json.dumps(pruned(value, 2 * MAX_DEPTH)).encode())
        case inspect.IntType(), _:
            return amount(value)
        case (inspect.StrType(), str()) | (inspect.DictType(), dict()) | (inspect.AnyType(), _):
            return value
    return None
