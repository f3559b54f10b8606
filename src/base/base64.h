#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace octavo::base {

std::string to_base64(std::span<const std::byte> bytes);

// Line breaks are skipped. Empty if the text is not base64.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace octavo::base
