#pragma once

#include "text/jinja/syntax.h"

namespace octavo::jinja {

// A cursor over lexemes that can read expressions, with Jinja's precedence.
class ExpressionParser {
 public:
  ExpressionParser(std::vector<Lexeme> lexemes, int& line) : lexemes_(std::move(lexemes)), line_(line) {}

 protected:
  using Kind = Node::Kind;

  // Bounds the recursion of whatever makes one.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser);
    Nesting(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  const Lexeme& peek(std::size_t ahead = 0) const {
    return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)];
  }
  const Lexeme& next();
  bool sees(TextView word, std::size_t ahead = 0) const;  // a name or a symbol
  bool accept(TextView word);
  void expect(TextView word);
  Text expect_name();
  [[noreturn]] void unexpected(std::string_view wanted) const;

  template <class... Children>
  Node make(Kind kind, Text name, Children&&... children) const {
    Node node{kind, line_, std::move(name)};
    (adopt(node, std::forward<Children>(children)), ...);
    return node;
  }
  static void adopt(Node& parent, Node child);
  Node constant(Value value) const { return {Kind::constant, line_, {}, std::move(value)}; }

  Node expression(bool with_conditional = true);
  Node expression_list(bool with_conditional = true);  // a, b is a tuple
  Node filters(Node input);

 private:
  Node binary(std::size_t level);
  Node comparison();
  Node unary(bool with_filters);
  Node primary();
  Node bracketed(Kind kind, TextView closer);
  Node postfix(Node object);
  Node subscript(Node object);
  Node test(Node input);
  void arguments(Node& call);

  std::vector<Lexeme> lexemes_;
  std::size_t at_ = 0;
  int& line_;
  int nesting_ = 0;
};

}  // namespace octavo::jinja
