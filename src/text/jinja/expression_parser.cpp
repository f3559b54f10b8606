#include "text/jinja/expression_parser.h"

#include <algorithm>
#include <array>

#include "base/text_file.h"

namespace octavo::jinja {
namespace {

constexpr int kMaxParserNesting = 100;

// Binary operators by precedence, the lowest first. `not` and comparisons bind more tightly than `and`, and
// less tightly than + and -.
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

bool ExpressionParser::next_is(TextView word, std::size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.kind == Lexeme::Kind::name || lexeme.kind == Lexeme::Kind::symbol) && lexeme.text == word;
}

bool ExpressionParser::accept(TextView word) {
  if (!next_is(word)) return false;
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

void ExpressionParser::add_child(Node& parent, Node child) {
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
  if (!next_is(U",")) return first;
  Node tuple = make(Kind::tuple, {}, std::move(first));
  while (accept(U",") && !next_is(U")") && peek().kind != Lexeme::Kind::tag_end) {
    add_child(tuple, expression(with_conditional));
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
  while (std::ranges::any_of(kBinaryLevels[level], [&](TextView word) { return next_is(word); })) {
    Text name = next().text;
    node = make(Kind::binary, std::move(name), std::move(node), operand());
  }
  return node;
}

// Parses `not` and comparisons. As in Python, a < b < c means a < b and b < c.
Node ExpressionParser::comparison() {
  if (accept(U"not")) {
    const Nesting nesting(*this);
    return make(Kind::unary, U"not", comparison());
  }
  Node left = binary(kAndLevel + 1);
  std::optional<Node> chain;
  while (true) {
    const bool negated = next_is(U"not") && next_is(U"in", 1) && accept(U"not");
    if (std::ranges::none_of(kComparisons, [&](TextView word) { return next_is(word); })) break;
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
  if (next_is(U"-") || next_is(U"+")) {
    const Nesting nesting(*this);
    Text name = next().text;
    node = make(Kind::unary, std::move(name), unary(false));
  } else {
    node = postfix(primary());
  }
  while (with_filters && (next_is(U"|") || next_is(U"is"))) {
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
      peek().kind == Lexeme::Kind::literal || next_is(U"[") || next_is(U"{") ||
      (peek().kind == Lexeme::Kind::name && !next_is(U"else") && !next_is(U"or") && !next_is(U"and"));
  if (accept(U"(")) {
    arguments(node);
  } else if (has_bare_argument) {
    add_child(node, postfix(primary()));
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
  Node node = next_is(U")") ? make(Kind::tuple, {}) : expression_list();
  expect(U")");
  return node;
}

Node ExpressionParser::bracketed(Kind kind, TextView closer) {
  Node node = make(kind, {});
  while (!accept(closer)) {
    add_child(node, expression());
    if (kind == Kind::dict) {
      expect(U":");
      add_child(node, expression());
    }
    if (!next_is(closer)) expect(U",");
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
  Node node = make(Kind::subscript, {}, std::move(object), next_is(U":") ? constant(nullptr) : expression());
  if (next_is(U":")) {
    node.kind = Kind::slice;
    for (int part = 0; part < 2; ++part) {
      add_child(node, accept(U":") && !next_is(U":") && !next_is(U"]") ? expression() : constant(nullptr));
    }
  }
  expect(U"]");
  return node;
}

void ExpressionParser::arguments(Node& call) {
  while (!accept(U")")) {
    const bool is_keyword = peek().kind == Lexeme::Kind::name && next_is(U"=", 1);
    if (is_keyword || next_is(U"*") || next_is(U"**")) {
      Text name = next().text;
      if (is_keyword) next();
      add_child(call, make(is_keyword ? Kind::keyword : Kind::spread, std::move(name), expression()));
    } else {
      add_child(call, expression());
    }
    if (!next_is(U")")) expect(U",");
  }
}

}  // namespace octavo::jinja
