#include "base/nearest.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

namespace octavo::base {
namespace {

constexpr std::size_t kLongestComparedName = 256;
constexpr std::size_t kShortestSuggestedName = 3;  // Any shorter name is near to too many others.

char fold_letter(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

}  // namespace

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (fold_letter(letter) == fold_letter(to[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known) {
  std::string_view nearest;
  std::size_t least = std::numeric_limits<std::size_t>::max();
  for (const std::string_view candidate : known) {
    const std::size_t distance = edit_distance(name.substr(0, kLongestComparedName), candidate);
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string suggestion(std::string_view name, std::span<const std::string_view> known,
                       std::string_view otherwise) {
  const auto ask = [](std::string_view meant) { return "did you mean '" + std::string(meant) + "'?"; };
  const std::size_t letters = name.size() - std::min(name.find_first_not_of('-'), name.size());
  if (letters < kShortestSuggestedName || letters > kLongestComparedName) return std::string(otherwise);
  const std::string_view nearest = nearest_name(name, known);
  // Two swapped letters are two edits, but only one slip.
  const std::size_t allowed = std::ranges::is_permutation(name, nearest) ? 2 : (letters + 2) / 4;
  if (edit_distance(name, nearest) <= allowed) return ask(nearest);
  const auto longer = std::ranges::find_if(known, [&](auto entry) { return entry.starts_with(name); });
  return longer != known.end() ? ask(*longer) : std::string(otherwise);
}

}  // namespace octavo::base
