#pragma once

#include "sampling/schema/string_rules.h"

namespace octavo::sampling::schema {

// The ways to write a number that is within the case's bounds, and a multiple of its steps.
std::vector<Sequence> number_rules(const Case& one, bool is_integer, StringRules& strings);

}  // namespace octavo::sampling::schema
