#include <locale>

#include "sampling/writer.h"
#include "support/helpers.h"

namespace octavo::sampling {
namespace {

// Gives the process the numbers of a German locale, as a host program may.
class GermanNumbers {
 public:
  GermanNumbers() : before_(std::locale::global(std::locale(std::locale::classic(), &punctuation_))) {}
  ~GermanNumbers() { std::locale::global(before_); }

 private:
  struct Punctuation : std::numpunct<char> {
    Punctuation() : std::numpunct<char>(/*refs=*/1) {}  // No locale deletes it.
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };

  Punctuation punctuation_;
  std::locale before_;
};

bool schema_allows(std::string_view schema, const std::string& answer) {
  const Writer writer({});
  return writer.can_write(writer.compiler().json(schema), answer);
}

TEST(Grammar, TheHostsLocaleChangesNoNumber) {
  const GermanNumbers locale;
  constexpr std::string_view kRange = R"({"type": "number", "minimum": 0.25, "maximum": 1234.5})";
  for (const char* inside : {"0.25", "7", "1234.5"}) EXPECT_TRUE(schema_allows(kRange, inside)) << inside;
  for (const char* outside : {"0.2", "1234.6", "0,5"})
    EXPECT_FALSE(schema_allows(kRange, outside)) << outside;
  constexpr std::string_view kPattern = R"({"type": "string", "pattern": "^€a{1000}$"})";
  EXPECT_TRUE(schema_allows(kPattern, "\"€" + std::string(1000, 'a') + '"'));
  EXPECT_FALSE(schema_allows(kPattern, "\"€a\""));
}

}  // namespace
}  // namespace octavo::sampling
