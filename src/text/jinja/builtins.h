#pragma once

#include "text/jinja/value.h"

// The operators, methods, filters and tests that a template can apply to values.
namespace octavo::jinja {

// Applies an arithmetic operator, ~, a comparison or `in`. The interpreter handles `and` and `or`, because
// they short-circuit.
Value apply_operator(TextView name, const Value& left, const Value& right);

Value get_attribute(const Value& object, const Text& name);
Value get_item(const Value& object, const Value& key);
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step);

// Returns the method as a callable value, or undefined if the object's type has no such method.
Value bind_method(const Value& object, TextView name);

Value apply_filter(TextView name, const Value& input, const Arguments& arguments);
bool apply_test(TextView name, const Value& input, const Arguments& arguments);

Items pairs_of(const Entries& entries);
Text join(const Items& items, TextView separator);

}  // namespace octavo::jinja
