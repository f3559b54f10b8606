#include "sampling/schema/compile.h"

#include <fmt/core.h>

#include <algorithm>

#include "sampling/automata/regex.h"
#include "sampling/schema/judge.h"
#include "sampling/schema/number_rules.h"
#include "sampling/schema/object_rules.h"
#include "sampling/schema/string_formats.h"

namespace octavo::sampling::schema {
namespace {

constexpr std::string_view kParameterEnd = "\n</parameter>";

// How a value is written.
enum class Spelling : std::uint8_t {
  json,
  parameters,  // An object, as Qwen's tags.
  parameter    // The content of one such tag, with its line breaks and its end.
};

class SchemaCompiler {
 public:
  SchemaCompiler(Document& document, const Layout& layout, Checks& checks)
      : document_(document),
        strings_(rules_, checks),
        blank_{fmt::format(R"( [ \n\r\t]{{0,{}}})", layout.max_whitespace)} {}

  std::string compile(Spelling spelling) {
    const Rule root = value({document_.root()}, spelling);
    while (!undefined_.empty()) {
      const auto& [key, rule] = *undefined_.back();
      undefined_.pop_back();
      for (const Case& one : cases_.of(key.first)) define(rule, one, key.second);
    }
    const std::optional<std::string> ebnf = rules_.to_ebnf(root);
    if (!ebnf) document_.refuse(document_.root(), "constraints that no value meets", "loosen them");
    return *ebnf + std::string(kCharacterRule);
  }

 private:
  using ValueRules = std::map<std::pair<Conjunction, Spelling>, Rule>;

  // The rule is defined later, so a schema may refer to itself.
  Rule value(const Conjunction& schemas, Spelling spelling = Spelling::json) {
    if (const auto known = values_.find({schemas, spelling}); known != values_.end()) return known->second;
    undefined_.push_back(&*values_.emplace(std::pair(schemas, spelling), rules_.add()).first);
    return undefined_.back()->second;
  }

  void define(Rule rule, const Case& one, Spelling spelling) try {
    const auto add = [&](const Sequence& json) {
      if (spelling == Spelling::json) rules_.extend(rule, json);
      if (spelling == Spelling::parameter) rules_.extend(rule, literal("\n") + json + literal(kParameterEnd));
    };
    if (const auto literals = one.literals()) {
      for (const Node given : *literals) {
        if (!judge_.fits(*given, one)) continue;
        add(spelling == Spelling::parameter && given->is_string() ? literal(given->get<std::string>())
                                                                  : exactly(*given));
      }
      return;
    }
    const Types types = judge_.types_to_write(one);
    if ((types & kObject) != 0 && spelling == Spelling::parameters) rules_.extend(rule, parameters(one));
    if (spelling == Spelling::parameters) return;
    if ((types & kNull) != 0) add(literal("null"));
    if ((types & kBoolean) != 0) std::ranges::for_each(std::array{literal("true"), literal("false")}, add);
    if ((types & kNumber) != 0) add(number(one, (types & kFraction) == 0));
    if ((types & kString) != 0) rules_.extend(rule, string(one, spelling));
    if ((types & kArray) != 0) add(array(one));
    if ((types & kObject) != 0) add(object(one));
  } catch (const Unenforceable& error) {
    document_.refuse(one.parts.empty() ? document_.root() : one.parts.back(), error.what(), "simplify it");
  }

  Sequence exactly(const Json& given) const {
    if (!given.is_structured()) return literal(given.dump());
    Sequence text = literal(given.is_array() ? "[" : "{") + blank_;
    for (auto member = given.begin(); member != given.end(); ++member) {
      if (member != given.begin()) text = text + literal(",") + blank_;
      if (given.is_object()) text = text + exactly(member.key()) + blank_ + literal(":") + blank_;
      text = text + exactly(*member) + blank_;
    }
    return text + literal(given.is_array() ? "]" : "}");
  }

  // Schemas repeat the same bounds often, so those share their rules.
  Sequence number(const Case& one, bool is_integer) {
    Json key{is_integer};
    for (const Bound& bound : one.bounds()) key.push_back({*bound.value, bound.is_lower, bound.is_exclusive});
    for (const Node step : one.all("multipleOf")) key.push_back(*step);
    const auto [entry, is_new] = numbers_.try_emplace(key.dump());
    if (is_new) entry->second = rules_.add(number_rules(one, is_integer, strings_));
    return entry->second;
  }

  // The strings that fit the case's patterns and formats. A format that contradicts a pattern gives way.
  Automaton text_of(const Case& one) {
    Automaton text = Automaton::any();
    for (const Node part : one.parts) {
      if (part->contains("pattern")) text = text & document_.pattern((*part)["pattern"], part);
    }
    for (const Node format : one.all("format")) {
      const std::string pattern = format->is_string() ? format_pattern(format->get<std::string>()) : "";
      if (Automaton both = text & document_.pattern(pattern, document_.root()); !both.empty())
        text = std::move(both);
    }
    document_.spend(20 * static_cast<std::size_t>(text.size()));
    return text;
  }

  Sequence string(const Case& one, Spelling spelling) {
    if (spelling == Spelling::json) return strings_.quoted(text_of(one), one.counts("Length"));
    return strings_.delimited("\n", text_of(one) & ~strings_containing(kParameterEnd.substr(1)),
                              one.counts("Length"), kParameterEnd);
  }

  // Built from the end: `rest` is what may follow the first `count` items.
  Sequence array(const Case& one) {
    const CountRange counts = one.counts("Items");
    const int prefix = static_cast<int>(one.prefix_size());
    const Sequence comma = literal(",") + blank_;
    Rule rest = rules_.add();
    for (int count = prefix; count >= 0; --count) {
      const Rule after = std::exchange(rest, rules_.add());
      if (counts.contains(count)) rules_.extend(rest, literal("]"));
      if (!counts.allows_up_to(count + 1) || (count == prefix && !one.writes_further_items())) continue;
      const Sequence item = Sequence(value(one.item(count))) + blank_;
      const auto left = [&](int bound) { return std::max(bound - count - 1, 0); };
      const Sequence more =
          count < prefix ? after
                         : rules_.repeat(comma + item, left(counts.min),
                                         counts.max ? std::optional(left(*counts.max)) : std::nullopt) +
                               literal("]");
      rules_.extend(rest, (count > 0 ? comma : Sequence()) + item + more);
    }
    return (one.has_unique_items() ? strings_.start_of(DistinctMembers(), "[") : literal("[")) + blank_ +
           rest;
  }

  Sequence object(const Case& one) {
    const Sequence colon = blank_ + literal(":") + blank_;
    const Properties properties = properties_of(one, document_, cases_, judge_);
    Members members{
        .counts = one.counts("Properties"), .separator = literal(",") + blank_, .end = literal("}")};
    for (const auto& [name, schemas, is_required] : properties.named)
      members.named.push_back({exactly(name) + colon + value(schemas) + blank_, is_required});
    for (const auto& [names, name_case, schemas] : properties.further) {
      members.further.push_back(strings_.quoted(names & text_of(*name_case), name_case->counts("Length")) +
                                colon + value(schemas) + blank_);
    }
    // A reader would keep only one of two equal keys.
    const Sequence opening =
        members.further.empty() ? literal("{") : strings_.start_of(DistinctMembers(), "{");
    return opening + blank_ + member_list(members, rules_);
  }

  Sequence parameters(const Case& one) {
    const Sequence start = literal("<parameter=");
    const Properties properties = properties_of(one, document_, cases_, judge_);
    Members members{.counts = one.counts("Properties")};
    if (members.counts.min > 1 && !properties.further.empty())
      throw Unenforceable("minProperties for the arguments of a call in XML");
    for (const auto& [name, schemas, is_required] : properties.named)
      members.named.push_back(
          {start + literal(name + '>') + value(schemas, Spelling::parameter) + blank_, is_required});
    for (const auto& [names, name_case, schemas] : properties.further) {
      const Automaton word = names & text_of(*name_case) & strings_containing(R"(^[\w.-]+$)");
      members.further.push_back(literal("<parameter") +
                                strings_.delimited("=", word, name_case->counts("Length"), ">") +
                                value(schemas, Spelling::parameter) + blank_);
    }
    return blank_ + member_list(members, rules_);
  }

  Document& document_;
  Cases cases_{document_};
  Judge judge_{document_, cases_};
  Rules rules_;
  StringRules strings_;
  Sequence blank_;
  ValueRules values_;
  std::vector<const ValueRules::value_type*> undefined_;
  std::map<std::string, Sequence> numbers_;
};

}  // namespace

std::string to_ebnf(Document& document, const Layout& layout, Checks& checks) {
  return SchemaCompiler(document, layout, checks)
      .compile(layout.is_qwen_xml ? Spelling::parameters : Spelling::json);
}

}  // namespace octavo::sampling::schema
