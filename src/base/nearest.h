#pragma once

#include <span>
#include <string_view>

namespace octavo::base {

// The letters to add, drop or replace, whatever their case.
std::size_t edit_distance(std::string_view from, std::string_view to);

// The one of `known` that takes the fewest edits to reach from `name`, whatever its letter case; the first
// of several. Empty only if `known` is.
std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known);

}  // namespace octavo::base
