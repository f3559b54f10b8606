#pragma once

#include "text/jinja/syntax.h"

namespace octavo::jinja {

// A recursive-descent parser for expressions, with Jinja's precedence.
class ExpressionParser {
 public:
  ExpressionParser(std::vector<Lexeme> lexemes, int& line) : lexemes_(std::move(lexemes)), line_(line) {}

 protected:
  using Kind = Node::Kind;

  // Counts one level of the parser's recursion while it lives, and throws if there are too many.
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
  // Whether the lexeme at `ahead` is the name or symbol `word`.
  bool next_is(TextView word, std::size_t ahead = 0) const;
  bool accept(TextView word);
  void expect(TextView word);
  Text expect_name();
  [[noreturn]] void unexpected(std::string_view wanted) const;

  template <class... Children>
  Node make(Kind kind, Text name, Children&&... children) const {
    Node node{kind, line_, std::move(name)};
    (add_child(node, std::forward<Children>(children)), ...);
    return node;
  }
  static void add_child(Node& parent, Node child);
  Node constant(Value value) const { return {Kind::constant, line_, {}, std::move(value)}; }

  Node expression(bool with_conditional = true);
  Node expression_list(bool with_conditional = true);  // Parses `a, b` as a tuple.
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
