#pragma once

#include <span>
#include <string>
#include <string_view>

namespace octavo::base {

// The Levenshtein distance, ignoring ASCII letter case.
std::size_t edit_distance(std::string_view from, std::string_view to);

// The entry of `known` with the smallest edit distance from `name`. A tie goes to the first. The result is
// empty only if `known` is.
std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known);

// The end of a message about an unknown name: "did you mean 'x'?" if `name` is a slip for an entry of `known`
// or the start of one, and else `otherwise`.
std::string suggestion(std::string_view name, std::span<const std::string_view> known,
                       std::string_view otherwise);

}  // namespace octavo::base
