#include "text/reply/structure.h"

#include <map>

#include "base/fail.h"
#include "formats/exact_json.h"
#include "text/reply/argument_structure.h"
#include "text/reply/tag_parts.h"

namespace octavo::reply {
namespace {

using tags::Json;

// Below this depth the names that are left are simply listed.
constexpr int kMaxTrieDepth = 12;

// In one turn. XGrammar takes calls within free text only if their number has a bound.
constexpr int kMaxCalls = 1024;

struct Branch {
  std::string name;  // What is left of it.
  Json after_name;
};

// A choice between names, in which common prefixes are written once. XGrammar follows all the alternatives
// that are still possible at each byte, so with a plain list its time would grow with the square of their
// number.
Json name_trie(std::vector<Branch> branches, int depth = 0) {
  std::map<std::string, std::vector<Branch>> groups;
  for (Branch& branch : branches) {
    const bool is_ascii = !branch.name.empty() && static_cast<unsigned char>(branch.name.front()) < 128;
    groups[depth < kMaxTrieDepth && is_ascii ? branch.name.substr(0, 1) : branch.name].push_back(
        std::move(branch));
  }
  Json::array_t choices;
  for (auto& [start, group] : groups) {
    std::string prefix = group.front().name;
    if (group.size() == 1) {
      choices.push_back(tags::sequence({tags::literal(prefix), std::move(group.front().after_name)}));
      continue;
    }
    prefix.erase(std::ranges::find_if(prefix, [](unsigned char byte) { return byte >= 128; }), prefix.end());
    for (const Branch& branch : group)
      prefix.erase(std::ranges::mismatch(prefix, branch.name).in1, prefix.end());
    for (Branch& branch : group) branch.name.erase(0, prefix.size());
    choices.push_back(tags::sequence({tags::literal(prefix), name_trie(std::move(group), depth + 1)}));
  }
  return tags::either(std::move(choices));
}

class CallStructure {
 public:
  CallStructure(const Syntax& syntax, const CallFormat& format, const Constraints& constraints)
      : syntax_(syntax), format_(format), constraints_(constraints) {}

  // All the calls of a turn, the first of which starts with `head`.
  Json calls(const Phrase& head) const {
    Json::array_t parts{call_after(head)};
    if (!constraints_.one_call && !format_.joint.empty())
      parts.push_back(tags::up_to(kMaxCalls - 1, call_after(format_.joint)));
    parts.push_back(tags::written(format_.tail.first(format_.tail_before_end_token)));
    return tags::sequence(std::move(parts));
  }

  // Free text, in which the start of the head forces the rest of the calls.
  Json text_with_calls() const {
    const Phrase& head = format_.head;
    const auto is_literal = [](const Term& term) { return term.kind == Term::Kind::literal; };
    std::size_t size = std::ranges::find_if_not(head.terms, is_literal) - head.terms.begin();
    if (size == 0) {
      fail(ErrorKind::invalid_input,
           "this model's calls start with no marker, so they can be constrained only if one is required; set "
           "tool_choice to required, or make no tool strict");
    }
    if (head.terms.front().is_marker()) size = 1;
    const std::string trigger = head.first(size).text().substr(head.terms.front().padding.size());
    return {{"type", "triggered_tags"},
            {"triggers", Json::array({trigger})},
            {"tags",
             Json::array({Json{
                 {"type", "tag"}, {"begin", trigger}, {"content", calls(head.from(size))}, {"end", ""}}})},
            {"stop_after_first", constraints_.one_call}};
  }

 private:
  Json call_after(const Phrase& phrase) const {
    const std::size_t name_at = phrase.find({Term::Kind::tool_name});
    Phrase before_name = phrase.first(name_at);
    before_name.end_padding = phrase.terms.at(name_at).padding;
    std::vector<Branch> branches;
    for (const Tool& tool : syntax_.tools) {
      const std::string name = format_.kind == CallFormat::Kind::object ? escaped(tool.name) : tool.name;
      branches.push_back(
          {name, tags::sequence({tags::written(phrase.from(name_at + 1), name),
                                 argument_structure(tool, format_, tool.strict || constraints_.must_call)})});
    }
    return tags::sequence({tags::written(before_name), name_trie(std::move(branches))});
  }

  const Syntax& syntax_;
  const CallFormat& format_;
  const Constraints& constraints_;
};

Json answer_structure(const Syntax& syntax, const Constraints& constraints) {
  const AnswerFormat& format = syntax.format;
  Json::array_t choices;
  if (constraints.schema && !constraints.must_call) {
    Json::array_t parts{tags::matching_schema(*constraints.schema)};
    if (!format.before_text.empty())
      parts.insert(parts.begin(), tags::optional(tags::written(format.before_text)));
    choices.push_back(tags::sequence(std::move(parts)));
  }
  if (format.calls && !syntax.tools.empty()) {
    const CallStructure structure(syntax, *format.calls, constraints);
    if (!constraints.must_call && !constraints.schema) return structure.text_with_calls();
    Phrase head = format.calls->head;
    const std::string padding = std::exchange(head.terms.front().padding, {});
    choices.push_back(tags::sequence({tags::optional(tags::literal(padding)), structure.calls(head)}));
  }
  return tags::either(std::move(choices));
}

Json thinking_block(const std::string& start, const AnswerFormat& format) {
  const Json block{
      {"type", "tag"}, {"begin", start}, {"content", {{"type", "any_text"}}}, {"end", format.thinking_end}};
  return tags::sequence({block, tags::literal(format.after_thinking)});
}

}  // namespace

std::string structural_tag(const Syntax& syntax, const Constraints& constraints) {
  const bool constrains_calls =
      !syntax.tools.empty() && (constraints.must_call || constraints.restricts_tool_names ||
                                std::ranges::any_of(syntax.tools, &Tool::strict));
  if (!constrains_calls && !constraints.schema) return "";
  Json answer = answer_structure(syntax, constraints);
  if (syntax.thinking == Thinking::begun)
    answer = tags::sequence({thinking_block("", syntax.format), answer});
  if (syntax.thinking == Thinking::may_begin)
    answer =
        tags::sequence({tags::optional(thinking_block(syntax.format.thinking_start, syntax.format)), answer});
  return formats::dump_exact_json(Json{{"type", "structural_tag"}, {"format", answer}});
}

}  // namespace octavo::reply
