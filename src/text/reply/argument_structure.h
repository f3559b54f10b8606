#pragma once

#include "text/reply/syntax.h"

namespace octavo::reply {

// The part of a structural tag for a call's arguments. Unless `enforces_schema` is set, any arguments match
// it.
formats::OrderedJson argument_structure(const Tool& tool, const CallFormat& format, bool enforces_schema);

}  // namespace octavo::reply
