// The fields that choose a request's model, and say how long it stays loaded.

#include <charconv>
#include <cmath>

#include "server/api/endpoints.h"

namespace octavo::server::api {
namespace {

// Reads Go's notation, as in 1h30m or -1s. A bare number is seconds.
std::optional<double> parse_seconds(std::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>(
      {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}});
  const double sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0 || text.starts_with('+')) text.remove_prefix(1);
  double total = 0;
  bool is_first = true;
  do {
    double number = 0;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
    if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
    text.remove_prefix(end - text.data());
    if (std::exchange(is_first, false) && text.empty()) return sign * number;
    const auto* unit =
        std::ranges::find_if(kUnits, [&](const auto& one) { return text.starts_with(one.first); });
    if (unit == kUnits.end()) return std::nullopt;
    text.remove_prefix(unit->first.size());
    total += number * unit->second;
  } while (!text.empty());
  return sign * total;
}

}  // namespace

std::string model_name(Body& body) { return body["model"].string_or(""); }

Stay read_stay(Body& body) {
  const Field field = body["keep_alive"];
  if (!field) return std::nullopt;
  const std::optional<double> seconds = field.is_string() ? parse_seconds(field.string()) : field.number();
  if (!seconds) field.refuse("must be a number of seconds, or a time such as 10m or 1h30m");
  return Stay(*seconds);
}

}  // namespace octavo::server::api
