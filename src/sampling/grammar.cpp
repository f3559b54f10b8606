#include "sampling/grammar.h"

#include <xgrammar/xgrammar.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text_file.h"
#include "sampling/automata/regex.h"
#include "sampling/gbnf.h"
#include "sampling/schema/compile.h"
#include "sampling/schema/string_rules.h"

namespace {

// When XGrammar ignores a constraint, it only logs a warning, through a global function with no context
// argument. This holds that warning, so that compile() can refuse the grammar.
thread_local std::string xgrammar_warning;

}  // namespace

namespace xgrammar {

[[noreturn]] void LogFatalImpl(const std::string& /*file*/, int /*line*/, const std::string& message) {
  throw std::runtime_error(message);
}

void LogMessageImpl(const std::string& /*file*/, int /*line*/, int /*level*/, const std::string& message) {
  xgrammar_warning = message;
}

}  // namespace xgrammar

namespace octavo::sampling {
namespace {

using formats::OrderedJson;

constexpr std::int64_t kCacheBytes = std::int64_t{256} << 20U;
constexpr std::size_t kMaxSchemaBytes = std::size_t{1} << 20U;
constexpr std::size_t kMaxTagBytes =
    4 * kMaxSchemaBytes;  // It has each tool twice: for the first call, and for the rest.
constexpr int kMaxWhitespace = 1000;

OrderedJson parse(std::string_view text, std::string_view what, std::size_t max_bytes) {
  if (text.size() > max_bytes)
    fail(ErrorKind::invalid_input, "{} has {} bytes, and the limit is {}", what, text.size(), max_bytes);
  try {
    return formats::parse_ordered_json(text, what);
  } catch (const Error& error) {
    throw Error(ErrorKind::invalid_input, error.what());
  }
}

// Replaces each JSON schema in a structural tag with a grammar. XGrammar's own converter ignores or misreads
// parts of JSON Schema, so it gets only the layouts that Octavo's does not write.
class SchemaReplacer {
 public:
  void replace_in(OrderedJson& format) {
    if (format.is_object() && format.contains("json_schema")) return replace(format);
    if (!format.is_structured()) return;
    for (OrderedJson& part : format) replace_in(part);
  }

  schema::Checks checks;

 private:
  void replace(OrderedJson& format) {
    schema::Layout layout{.is_qwen_xml = format.value("type", OrderedJson()) == "qwen_xml_parameter" ||
                                         format.value("style", OrderedJson()) == "qwen_xml"};
    OrderedJson& whitespace = format["max_whitespace_cnt"];
    if (whitespace.is_null()) whitespace = layout.max_whitespace;
    if (!whitespace.is_number_integer() || whitespace < 0 || whitespace > kMaxWhitespace)
      fail(ErrorKind::invalid_input, "max_whitespace_cnt must be from 0 to {}", kMaxWhitespace);
    layout.max_whitespace = whitespace;
    const bool is_own_layout = (layout.is_qwen_xml || format.value("style", OrderedJson("json")) == "json") &&
                               format.value("any_order", OrderedJson()) != true &&
                               format.value("excludes", OrderedJson()).empty();
    std::string& ebnf = grammars_[format.dump()];  // A tag has each tool twice.
    if (ebnf.empty()) {
      schema::Document document(format["json_schema"]);
      if (!is_own_layout && document.combines_constraints())
        document.refuse(document.root(), "combined constraints in this style", "use the style json");
      if (!is_own_layout) return;
      ebnf = schema::to_ebnf(document, layout, checks);
    }
    format = {{"type", "grammar"}, {"grammar", ebnf}};
  }

  std::map<std::string, std::string> grammars_;
};

}  // namespace

GrammarCompiler::GrammarCompiler(int vocabulary_size, const std::function<std::string_view(Token)>& bytes,
                                 const std::vector<Token>& end_tokens) {
  std::vector<std::string> pieces(vocabulary_size);
  for (Token token = 0; token < vocabulary_size; ++token) pieces[token] = bytes(token);
  std::vector<Token> ends = end_tokens;
  std::erase_if(ends, [&](Token token) { return token < 0 || token >= vocabulary_size; });
  if (ends.empty())
    fail(ErrorKind::invalid_input, "the model has no end token, so a structured answer could never end");
  const xgrammar::TokenizerInfo vocabulary(pieces, xgrammar::VocabType::RAW, vocabulary_size, ends);
  tokens_ = std::make_shared<GrammarTokens>(GrammarTokens{std::move(pieces), std::move(ends)});
  // XGrammar computes each token mask when an answer first needs it, so a large schema does not delay the
  // first token.
  compiler_ =
      std::make_shared<xgrammar::GrammarCompiler>(vocabulary, /*max_threads=*/1, /*cache_enabled=*/true,
                                                  kCacheBytes, /*enable_dynamic_compilation=*/true);
}

Grammar GrammarCompiler::json(std::string_view schema) const {
  OrderedJson format{{"type", "json_schema"},
                     {"json_schema", parse(schema, "the JSON schema", kMaxSchemaBytes)}};
  return compile({{"type", "structural_tag"}, {"format", std::move(format)}});
}

Grammar GrammarCompiler::structural_tag(std::string_view tag) const {
  return compile(parse(tag, "the structural tag", kMaxTagBytes));
}

Grammar GrammarCompiler::gbnf(const std::string& rules) const {
  if (rules.size() > kMaxSchemaBytes)
    fail(ErrorKind::invalid_input, "the grammar has {} bytes, and the limit is {}", rules.size(),
         kMaxSchemaBytes);
  return compile_ebnf(gbnf_to_ebnf(base::decode_text(rules, "the grammar"), tokens_->pieces), "the grammar");
}

Grammar GrammarCompiler::regex(const std::string& pattern) const try {
  if (!base::is_utf8(pattern)) throw Unenforceable("a pattern that is not UTF-8");
  schema::Rules rules;
  schema::Checks unused;
  const schema::Sequence text = schema::StringRules(rules, unused).plain(strings_matching(pattern));
  std::optional<std::string> ebnf = rules.to_ebnf(rules.add({text}));
  if (!ebnf) fail(ErrorKind::invalid_input, "no text matches the regex; change it");
  return compile_ebnf(std::move(*ebnf), "the regex");
} catch (const Unenforceable& error) {
  fail(ErrorKind::invalid_input, "the regex cannot be enforced, as it is {}; change it", error.what());
}

Grammar GrammarCompiler::compile_ebnf(std::string ebnf, std::string_view what) const {
  OrderedJson format{{"type", "grammar"}, {"grammar", std::move(ebnf)}};
  return compile({{"type", "structural_tag"}, {"format", std::move(format)}}, what);
}

Grammar GrammarCompiler::compile(OrderedJson tag, std::string_view what) const {
  SchemaReplacer schemas;
  schemas.replace_in(tag);
  try {
    xgrammar_warning.clear();
    const auto parsed = xgrammar::Grammar::FromStructuralTag(tag.dump());
    if (const auto* error = std::get_if<xgrammar::StructuralTagError>(&parsed))
      throw std::runtime_error(std::visit([](const auto& kind) { return kind.what(); }, *error));
    if (!xgrammar_warning.empty()) throw std::runtime_error(xgrammar_warning);
    return {std::make_shared<xgrammar::CompiledGrammar>(compiler_->CompileGrammar(std::get<0>(parsed))),
            tokens_, std::move(schemas.checks)};
  } catch (const std::runtime_error& error) {
    fail(ErrorKind::invalid_input, "{} cannot be enforced, so change it; XGrammar says: {}", what,
         base::printable(error.what(), 300));
  }
}

}  // namespace octavo::sampling
