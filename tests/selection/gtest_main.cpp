// The main function of every C++ test program. GoogleTest's own passes when a filter matches nothing, so a
// renamed test would drop out unseen. This one fails if a pattern of --gtest_filter matches no test, or if
// fewer tests pass than --at-least=N asks for (1 by default).

#include <gtest/gtest.h>

#include <algorithm>
#include <charconv>
#include <iostream>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace {

using TestNames = std::vector<std::string>;

TestNames all_test_names() {
  TestNames names;
  const testing::UnitTest& program = *testing::UnitTest::GetInstance();
  for (int suite_index = 0; suite_index < program.total_test_suite_count(); ++suite_index) {
    const testing::TestSuite& suite = *program.GetTestSuite(suite_index);
    for (int index = 0; index < suite.total_test_count(); ++index)
      names.push_back(std::string(suite.name()) + "." + suite.GetTestInfo(index)->name());
  }
  return names;
}

std::vector<std::string> split_patterns(const std::string& list) {
  std::vector<std::string> patterns;
  std::istringstream stream(list);
  for (std::string pattern; std::getline(stream, pattern, ':');) patterns.push_back(pattern);
  return patterns;
}

bool matches(std::string_view pattern, std::string_view name) {
  if (pattern.starts_with('*') && matches(pattern.substr(1), name)) return true;
  if (pattern.empty() || name.empty()) return pattern.empty() && name.empty();
  if (pattern[0] == '*') return matches(pattern, name.substr(1));
  return (pattern[0] == '?' || pattern[0] == name[0]) && matches(pattern.substr(1), name.substr(1));
}

auto matcher_for(const std::string& pattern) {
  return [&pattern](const std::string& name) { return matches(pattern, name); };
}

// A filter is POSITIVE:PATTERNS-NEGATIVE:PATTERNS. A negative pattern must match some test of the program,
// and a positive one must match a test that no negative pattern leaves out.
std::vector<std::string> stale_patterns(const std::string& filter) {
  const std::size_t dash = filter.find('-');
  const TestNames all = all_test_names();
  TestNames kept = all;
  std::vector<std::string> stale;
  for (const std::string& pattern : split_patterns(dash == filter.npos ? "" : filter.substr(dash + 1))) {
    if (std::ranges::none_of(all, matcher_for(pattern))) stale.push_back(pattern);
    std::erase_if(kept, matcher_for(pattern));
  }
  for (const std::string& pattern : split_patterns(filter.substr(0, dash)))
    if (std::ranges::none_of(kept, matcher_for(pattern))) stale.push_back(pattern);
  return stale;
}

// Returns nothing if there is any other argument than --at-least=N.
std::optional<int> required_count(std::span<char* const> arguments) {
  constexpr std::string_view kFlag = "--at-least=";
  int count = 1;
  for (const std::string_view argument : arguments) {
    if (!argument.starts_with(kFlag)) return std::nullopt;
    const char* end = argument.data() + argument.size();
    const std::from_chars_result parsed = std::from_chars(argument.data() + kFlag.size(), end, count);
    if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  }
  return count;
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);  // It removes GoogleTest's own flags from the arguments.
  const std::optional<int> required = required_count(std::span(argv, argc).subspan(1));
  if (!required) {
    std::cerr << "Beside GoogleTest's flags, this program takes only --at-least=N.\n";
    return 1;
  }
  const std::vector<std::string> stale = stale_patterns(testing::GTEST_FLAG(filter));
  for (const std::string& pattern : stale)
    std::cerr << "The filter's pattern '" << pattern << "' matches no test; correct it or remove it.\n";
  if (!stale.empty()) return 1;

  const int status = RUN_ALL_TESTS();
  const int passed = testing::UnitTest::GetInstance()->successful_test_count();
  if (status != 0 || testing::GTEST_FLAG(list_tests) || passed >= *required) return status;
  std::cerr << "Only " << passed << " tests passed, but at least " << *required << " must.\n";
  return 1;
}
