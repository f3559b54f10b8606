#include "options/help.h"

#include <fmt/format.h>

#include "options/keys.h"
#include "options/table.h"

namespace octavo::options {
namespace {

// "a, b or c"
std::string list_alternatives(std::span<const std::string_view> names) {
  if (names.size() < 2) return fmt::format("{}", fmt::join(names, ""));
  return fmt::format("{} or {}", fmt::join(names.first(names.size() - 1), ", "), names.back());
}

struct TypeInWords {
  std::string_view placeholder;
  std::string values;
  std::string default_value;  // Empty if the type has no constant default.
};

template <class Value>
std::string text_or_empty(const std::optional<Value>& value) {
  return value ? fmt::format("{}", *value) : "";
}

TypeInWords in_words(const Integer& type) {
  // The bounds that only keep sums from overflowing would be noise.
  std::string range = type.most >= kMaxTokens / 2 ? fmt::format("{} or more", type.least)
                                                  : fmt::format("{} to {}", type.least, type.most);
  if (type.multiple_of > 1) range = fmt::format("a multiple of {} from {}", type.multiple_of, range);
  return {"N", range, text_or_empty(type.default_value)};
}

TypeInWords in_words(const Fraction& type) { return {"N", "0 to 1", text_or_empty(type.default_value)}; }

TypeInWords in_words(const Size& type) {
  return {"SIZE", "a size such as 512M",
          type.default_value ? fmt::format("{}G", static_cast<double>(*type.default_value) / kGibibyte) : ""};
}

TypeInWords in_words(const Text& type) { return {type.placeholder, "", text_or_empty(type.default_value)}; }

TypeInWords in_words(const CacheFolder& type) {
  return {"DIR", "a folder or none",
          type.name.empty() ? "none" : fmt::format("~/.cache/octavo/{}", type.name)};
}

TypeInWords in_words(const Names& type) {
  std::vector<std::string_view> names;
  for (const Names::Entry& entry : type.entries()) names.push_back(entry.name);
  return {"NAME", list_alternatives(names), std::string(type.default_name())};
}

TypeInWords any_in_words(const AnyType& type) {
  return std::visit([](const auto& own) { return in_words(own); }, type);
}

// Describes the usual type, and then each exception whose description differs.
template <class Describe>
std::string with_exceptions(const AnyOption& option, const Describe& describe) {
  const std::string usual = describe(option.type);
  std::string text = usual;
  for (const auto& [label, type] : {std::pair("generate", &option.exceptions.generate),
                                    {"OpenVINO", &option.exceptions.openvino},
                                    {"OpenVINO generate", &option.exceptions.openvino_generate}}) {
    if (*type && describe(**type) != usual) text += fmt::format("; {}: {}", label, describe(**type));
  }
  return text;
}

}  // namespace

std::string describe_values(const AnyOption& option) {
  return with_exceptions(option, [](const AnyType& type) { return any_in_words(type).values; });
}

std::string describe_default(const AnyOption& option) {
  return with_exceptions(option, [&](const AnyType& type) {
    const std::string constant = any_in_words(type).default_value;
    return constant.empty() ? std::string(option.about.default_note) : constant;
  });
}

std::string help_line(const AnyOption& option) {
  std::string line(option.about.help);
  if (const std::string values = describe_values(option); !values.empty())
    line += fmt::format(" ({})", values);
  if (option.about.only_on)
    line += fmt::format("; backend {} only", kTable.backend.type.name_of(*option.about.only_on));
  if (const std::string usual = describe_default(option); !usual.empty()) line += fmt::format(" [{}]", usual);
  return line;
}

std::string_view placeholder(const AnyOption& option) { return any_in_words(option.type).placeholder; }

std::string stage_help(Stage stage) {
  std::vector<std::string_view> anywhere, on_openvino;
  for (const AnyOption& option : kTable.all()) {
    for (const Key& key : keys_of(option.about)) {
      if (key.stage != stage) continue;
      std::vector<std::string_view>& list = key.only_on == BackendKind::openvino ? on_openvino : anywhere;
      list.push_back(option.about.key);
    }
  }
  on_openvino.emplace_back("a PROPERTY");
  return fmt::format("This stage's {}; on OpenVINO also its {}", list_alternatives(anywhere),
                     list_alternatives(on_openvino));
}

}  // namespace octavo::options
