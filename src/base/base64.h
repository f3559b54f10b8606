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

// The base64 that a data URL holds. Empty if the text is no such URL.
std::optional<std::string_view> base64_of_data_url(std::string_view text);

}  // namespace octavo::base
