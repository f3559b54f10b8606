#include <algorithm>

#include "base/text_file.h"
#include "text/jinja/expression_parser.h"

namespace octavo::jinja {
namespace {

class StatementParser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  // Parses statements up to a tag whose name is in `ends`, and leaves that name unread. If `ends` is empty,
  // it parses to the end of the template.
  Node block(std::initializer_list<TextView> ends) {
    const Nesting nesting(*this);
    Node node = make(Kind::block, {});
    while (peek().kind != Lexeme::Kind::end) {
      const Lexeme& lexeme = next();
      if (lexeme.kind == Lexeme::Kind::data) {
        add_child(node, make(Kind::output, {}, constant(lexeme.text)));
      } else if (lexeme.kind == Lexeme::Kind::output_begin) {
        add_child(node, make(Kind::output, {}, expression_list()));
        end_tag();
      } else if (std::ranges::any_of(ends, [&](TextView end) { return next_is(end); })) {
        return node;
      } else {
        add_child(node, statement());
        end_tag();
      }
    }
    if (ends.size() > 0) unexpected(to_utf8(*ends.begin()));
    return node;
  }

 private:
  void end_tag() {
    if (peek().kind != Lexeme::Kind::tag_end) unexpected("the end of the tag");
    next();
  }

  // Parses the end of the current tag, and the block after it.
  Node body(std::initializer_list<TextView> ends) {
    accept(U":");
    end_tag();
    return block(ends);
  }

  Node body_through(TextView end) {
    Node node = body({end});
    next();
    return node;
  }

  Node statement() {
    const Text name = expect_name();
    if (name == U"if") return branch();
    if (name == U"for") return loop();
    if (name == U"set") return assignment();
    if (name == U"macro") return macro();
    if (name == U"break" || name == U"continue") return make(Kind::jump, name);
    if (name == U"filter") return make(Kind::output, {}, filtered_body(filters(constant({})), U"endfilter"));
    if (name == U"generation") return make(Kind::output, {}, filtered_body(constant({}), U"endgeneration"));
    fault("the tag '{}' is out of place, or is not supported", base::printable(to_utf8(name)));
  }

  // Parses the block up to `end`, and makes its output the input of the first filter in `chain`.
  Node filtered_body(Node chain, TextView end) {
    Node* input = &chain;
    while (input->kind == Kind::filter) input = input->children.data();
    *input = make(Kind::captured, {}, body_through(end));
    chain.depth += input->depth;
    return chain;
  }

  Node branch() {
    const Nesting nesting(*this);
    Node node = make(Kind::branch, {}, expression_list(false));
    add_child(node, body({U"endif", U"elif", U"else"}));
    const Text word = next().text;
    add_child(node, word == U"elif"   ? branch()
                    : word == U"else" ? body_through(U"endif")
                                      : make(Kind::block, {}));
    return node;
  }

  Node target() {
    const Nesting nesting(*this);
    Node tuple = make(Kind::tuple, {});
    do {
      if (accept(U"(")) {
        add_child(tuple, target());
        expect(U")");
        continue;
      }
      Node variable = make(Kind::variable, expect_name());
      add_child(tuple, accept(U".") ? make(Kind::attribute, expect_name(), std::move(variable))
                                    : std::move(variable));
    } while (accept(U","));
    return tuple.children.size() == 1 ? std::move(tuple.children[0]) : std::move(tuple);
  }

  Node loop() {
    Node node = make(Kind::loop, {}, target());
    expect(U"in");
    add_child(node, expression_list(false));
    add_child(node, accept(U"if") ? expression() : constant(true));
    add_child(node, body({U"endfor", U"else"}));
    add_child(node, next().text == U"else" ? body_through(U"endfor") : make(Kind::block, {}));
    return node;
  }

  Node assignment() {
    Node node = make(Kind::assign, {}, target());
    add_child(node, accept(U"=")
                        ? expression_list()
                        : filtered_body(accept(U"|") ? filters(constant({})) : constant({}), U"endset"));
    return node;
  }

  Node macro() {
    Node node = make(Kind::macro, expect_name());
    std::vector<Node> parameters;
    for (expect(U"("); !accept(U")");) {
      Text name = expect_name();
      Node fallback = accept(U"=") ? expression() : constant(Value::undefined(name));
      parameters.push_back(make(Kind::keyword, std::move(name), std::move(fallback)));
      if (!next_is(U")")) expect(U",");
    }
    add_child(node, body_through(U"endmacro"));
    for (Node& parameter : parameters) add_child(node, std::move(parameter));
    return node;
  }
};

}  // namespace

Node parse(TextView source, int& line) { return StatementParser(lex(source, line), line).block({}); }

}  // namespace octavo::jinja
