#pragma once

#include <span>
#include <string_view>

namespace octavo::base {

// The Levenshtein distance, ignoring ASCII letter case.
std::size_t edit_distance(std::string_view from, std::string_view to);

// The entry of `known` with the smallest edit distance from `name`, for "did you mean" messages. A tie goes
// to the first. The result is empty only if `known` is.
std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known);

}  // namespace octavo::base
