#include "engine/jobs/vocabulary.h"

#include <algorithm>

#include "base/blanks.h"

namespace octavo::engine {
namespace {

std::string without_blanks(std::string_view text) {
  std::string result(text);
  std::erase_if(result, base::is_blank);
  return result;
}

}  // namespace

bool Vocabulary::ends_with(std::span<const Token> tokens, std::string_view text) const {
  const std::string wanted = without_blanks(text);
  std::string tail;
  for (auto token = tokens.rbegin(); token != tokens.rend() && tail.size() < wanted.size(); ++token)
    tail.insert(0, without_blanks(bytes(*token)));
  return !wanted.empty() && tail.ends_with(wanted);
}

}  // namespace octavo::engine
