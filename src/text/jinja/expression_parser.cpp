#include "text/jinja/expression_parser.h"

#include <algorithm>
#include <array>

#include "base/text_file.h"

namespace octavo::jinja {
namespace {

constexpr int kMaxParserNesting = 100;

// Loosest first. Negations and comparisons sit between the second level and the third.
constexpr std::array<std::array<TextView, 4>, 6> kBinaryLevels{{
    {U"or"},
    {U"and"},
    {U"+", U"-"},
    {U"~"},
    {U"*", U"/", U"//", U"%"},
    {U"**"},
}};
constexpr std::size_t kAndLevel = 1;
constexpr std::array<TextView, 7> kComparisons{U"==", U"!=", U"<", U"<=", U">", U">=", U"in"};

}  // namespace

ExpressionParser::Nesting::Nesting(ExpressionParser& parser) : depth_(parser.nesting_) {
  if (++depth_ > kMaxParserNesting) fault("it is nested more than {} levels deep", kMaxParserNesting);
}

const Lexeme& ExpressionParser::next() {
  const Lexeme& lexeme = peek();
  line_ = lexeme.line;
  ++at_;
  return lexeme;
}

bool ExpressionParser::sees(TextView word, std::size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.kind == Lexeme::Kind::name || lexeme.kind == Lexeme::Kind::symbol) && lexeme.text == word;
}

bool ExpressionParser::accept(TextView word) {
  if (!sees(word)) return false;
  next();
  return true;
}

void ExpressionParser::expect(TextView word) {
  if (!accept(word)) unexpected(fmt::format("'{}'", to_utf8(word)));
}

Text ExpressionParser::expect_name() {
  if (peek().kind != Lexeme::Kind::name) unexpected("a name");
  return next().text;
}

void ExpressionParser::unexpected(std::string_view wanted) const {
  line_ = peek().line;
  if (peek().text.empty()) fault("{} is missing", wanted);
  fault("{} is expected in place of '{}'", wanted, base::printable(to_utf8(peek().text), 30));
}

void ExpressionParser::adopt(Node& parent, Node child) {
  parent.depth = std::max(parent.depth, child.depth + 1);
  if (parent.depth > kMaxSyntaxDepth) fault("it chains more than {} operations", kMaxSyntaxDepth);
  parent.children.push_back(std::move(child));
}

Node ExpressionParser::expression(bool with_conditional) {
  const Nesting nesting(*this);
  Node node = binary(0);
  while (with_conditional && accept(U"if")) {
    Node condition = binary(0);
    Node otherwise = accept(U"else") ? expression() : constant({});
    node = make(Kind::conditional, {}, std::move(condition), std::move(node), std::move(otherwise));
  }
  return node;
}

Node ExpressionParser::expression_list(bool with_conditional) {
  Node first = expression(with_conditional);
  if (!sees(U",")) return first;
  Node tuple = make(Kind::tuple, {}, std::move(first));
  while (accept(U",") && !sees(U")") && peek().kind != Lexeme::Kind::tag_end) {
    adopt(tuple, expression(with_conditional));
  }
  return tuple;
}

Node ExpressionParser::binary(std::size_t level) {
  const auto operand = [&] {
    return level == kAndLevel                 ? comparison()
           : level + 1 < kBinaryLevels.size() ? binary(level + 1)
                                              : unary(true);
  };
  Node node = operand();
  while (std::ranges::any_of(kBinaryLevels[level], [&](TextView word) { return sees(word); })) {
    Text name = next().text;
    node = make(Kind::binary, std::move(name), std::move(node), operand());
  }
  return node;
}

// a < b < c is a < b and b < c.
Node ExpressionParser::comparison() {
  if (accept(U"not")) {
    const Nesting nesting(*this);
    return make(Kind::unary, U"not", comparison());
  }
  Node left = binary(kAndLevel + 1);
  std::optional<Node> chain;
  while (true) {
    const bool negated = sees(U"not") && sees(U"in", 1) && accept(U"not");
    if (std::ranges::none_of(kComparisons, [&](TextView word) { return sees(word); })) break;
    Text name = next().text;
    Node right = binary(kAndLevel + 1);
    Node link = make(Kind::binary, std::move(name), std::move(left), right);
    if (negated) link = make(Kind::unary, U"not", std::move(link));
    chain = chain ? make(Kind::binary, U"and", std::move(*chain), std::move(link)) : std::move(link);
    left = std::move(right);
  }
  return chain ? std::move(*chain) : std::move(left);
}

Node ExpressionParser::unary(bool with_filters) {
  Node node;
  if (sees(U"-") || sees(U"+")) {
    const Nesting nesting(*this);
    Text name = next().text;
    node = make(Kind::unary, std::move(name), unary(false));
  } else {
    node = postfix(primary());
  }
  while (with_filters && (sees(U"|") || sees(U"is"))) {
    node = accept(U"|") ? filters(std::move(node)) : test(std::move(node));
  }
  return node;
}

Node ExpressionParser::filters(Node input) {
  do {
    input = make(Kind::filter, expect_name(), std::move(input));
    if (accept(U"(")) arguments(input);
  } while (accept(U"|"));
  return input;
}

Node ExpressionParser::test(Node input) {
  expect(U"is");
  const bool negated = accept(U"not");
  Node node = make(Kind::test, expect_name(), std::move(input));
  const bool has_bare_argument =
      peek().kind == Lexeme::Kind::literal || sees(U"[") || sees(U"{") ||
      (peek().kind == Lexeme::Kind::name && !sees(U"else") && !sees(U"or") && !sees(U"and"));
  if (accept(U"(")) {
    arguments(node);
  } else if (has_bare_argument) {
    adopt(node, postfix(primary()));
  }
  return negated ? make(Kind::unary, U"not", std::move(node)) : std::move(node);
}

Node ExpressionParser::primary() {
  if (peek().kind == Lexeme::Kind::literal) {
    Value value = next().value;
    while (value.is(Value::Type::text) && peek().value.is(Value::Type::text)) {
      value = value.text() + next().value.text();
    }
    return constant(std::move(value));
  }
  if (accept(U"true") || accept(U"True")) return constant(true);
  if (accept(U"false") || accept(U"False")) return constant(false);
  if (accept(U"none") || accept(U"None")) return constant(nullptr);
  if (peek().kind == Lexeme::Kind::name) return make(Kind::variable, expect_name());
  if (accept(U"[")) return bracketed(Kind::list, U"]");
  if (accept(U"{")) return bracketed(Kind::dict, U"}");
  if (!accept(U"(")) unexpected("an expression");
  Node node = sees(U")") ? make(Kind::tuple, {}) : expression_list();
  expect(U")");
  return node;
}

Node ExpressionParser::bracketed(Kind kind, TextView closer) {
  Node node = make(kind, {});
  while (!accept(closer)) {
    adopt(node, expression());
    if (kind == Kind::dict) {
      expect(U":");
      adopt(node, expression());
    }
    if (!sees(closer)) expect(U",");
  }
  return node;
}

Node ExpressionParser::postfix(Node object) {
  while (true) {
    if (accept(U".")) {
      object = peek().value.is(Value::Type::integer)
                   ? make(Kind::subscript, {}, std::move(object), constant(next().value))
                   : make(Kind::attribute, expect_name(), std::move(object));
    } else if (accept(U"[")) {
      object = subscript(std::move(object));
    } else if (accept(U"(")) {
      object = make(Kind::call, {}, std::move(object));
      arguments(object);
    } else {
      return object;
    }
  }
}

Node ExpressionParser::subscript(Node object) {
  Node node = make(Kind::subscript, {}, std::move(object), sees(U":") ? constant(nullptr) : expression());
  if (sees(U":")) {
    node.kind = Kind::slice;
    for (int part = 0; part < 2; ++part) {
      adopt(node, accept(U":") && !sees(U":") && !sees(U"]") ? expression() : constant(nullptr));
    }
  }
  expect(U"]");
  return node;
}

void ExpressionParser::arguments(Node& call) {
  while (!accept(U")")) {
    const bool is_keyword = peek().kind == Lexeme::Kind::name && sees(U"=", 1);
    if (is_keyword || sees(U"*") || sees(U"**")) {
      Text name = next().text;
      if (is_keyword) next();
      adopt(call, make(is_keyword ? Kind::keyword : Kind::spread, std::move(name), expression()));
    } else {
      adopt(call, expression());
    }
    if (!sees(U")")) expect(U",");
  }
}

}  // namespace octavo::jinja
