#include "sampling/grammar.h"

#include <xgrammar/xgrammar.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text_file.h"
#include "sampling/schema.h"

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
// The longest run of white space in JSON. Without a limit, a small model may write white space for ever.
constexpr int kMaxWhitespace = 20;

OrderedJson parse(std::string_view text, std::string_view what, std::size_t max_bytes) {
  if (text.size() > max_bytes)
    fail(ErrorKind::invalid_input, "{} has {} bytes, and the limit is {}", what, text.size(), max_bytes);
  try {
    return formats::parse_ordered_json(text, what);
  } catch (const Error& error) {
    throw Error(ErrorKind::invalid_input, error.what());
  }
}

void prepare_schemas(OrderedJson& format) {
  if (format.is_object() && format.contains("json_schema")) {
    make_enforceable(format["json_schema"]);
    format.emplace("max_whitespace_cnt", kMaxWhitespace);
  } else if (format.is_structured()) {
    for (OrderedJson& part : format) prepare_schemas(part);
  }
}

}  // namespace

GrammarCompiler::GrammarCompiler(int vocabulary_size, const std::function<std::string_view(Token)>& bytes,
                                 const std::vector<Token>& end_tokens) {
  std::vector<std::string> pieces(vocabulary_size);
  for (Token token = 0; token < vocabulary_size; ++token) pieces[token] = bytes(token);
  utf8_ = std::make_shared<Utf8Masks>(pieces);
  std::vector<Token> ends = end_tokens;
  std::erase_if(ends, [&](Token token) { return token < 0 || token >= vocabulary_size; });
  if (ends.empty())
    fail(ErrorKind::invalid_input, "the model has no end token, so a structured answer could never end");
  const xgrammar::TokenizerInfo vocabulary(pieces, xgrammar::VocabType::RAW, vocabulary_size, ends);
  // XGrammar computes each token mask when an answer first needs it, so a large schema does not delay the
  // first token.
  compiler_ =
      std::make_shared<xgrammar::GrammarCompiler>(vocabulary, /*max_threads=*/1, /*cache_enabled=*/true,
                                                  kCacheBytes, /*enable_dynamic_compilation=*/true);
}

Grammar GrammarCompiler::json(std::string_view schema) const {
  OrderedJson format{{"type", "json_schema"},
                     {"json_schema", parse(schema, "the JSON schema", kMaxSchemaBytes)}};
  prepare_schemas(format);
  return compile(OrderedJson{{"type", "structural_tag"}, {"format", format}}.dump());
}

Grammar GrammarCompiler::structural_tag(std::string_view tag) const {
  OrderedJson json = parse(tag, "the structural tag", kMaxTagBytes);
  prepare_schemas(json);
  return compile(json.dump());
}

Grammar GrammarCompiler::compile(const std::string& tag) const {
  try {
    xgrammar_warning.clear();
    const auto parsed = xgrammar::Grammar::FromStructuralTag(tag);
    if (const auto* error = std::get_if<xgrammar::StructuralTagError>(&parsed))
      throw std::runtime_error(std::visit([](const auto& kind) { return kind.what(); }, *error));
    if (!xgrammar_warning.empty()) throw std::runtime_error(xgrammar_warning);
    return {std::make_shared<xgrammar::CompiledGrammar>(compiler_->CompileGrammar(std::get<0>(parsed))),
            utf8_};
  } catch (const std::runtime_error& error) {
    fail(ErrorKind::invalid_input, "the schema cannot be enforced, so change it; XGrammar says: {}",
         base::printable(error.what(), 300));
  }
}

GrammarState::GrammarState(const Grammar& grammar)
    : matcher_(std::make_shared<xgrammar::GrammarMatcher>(*grammar.compiled)),
      utf8_(grammar.utf8),
      mask_(utf8_->allowed(Utf8Masks::kBetweenCharacters).size()) {}

TokenMask GrammarState::allowed() {
  std::int64_t words = std::ssize(mask_);
  DLTensor tensor{.data = mask_.data(),
                  .device = {kDLCPU, 0},
                  .ndim = 1,
                  .dtype = xgrammar::GetBitmaskDLType(),
                  .shape = &words};
  matcher_->FillNextTokenBitmask(&tensor);
  std::ranges::transform(mask_, utf8_->allowed(utf8_state_), mask_.begin(), std::bit_and());
  if (std::ranges::count(mask_, 0U) == words)
    fail(ErrorKind::invalid_input,
         "the schema leads to a place where no token fits; check that it has a solution");
  return mask_;
}

void GrammarState::advance(Token token) {
  utf8_state_ = utf8_->after(utf8_state_, token);
  if (!matcher_->AcceptToken(token))
    fail(ErrorKind::internal, "the grammar refused a token that it had allowed");
}

}  // namespace octavo::sampling
