#include <algorithm>

#include "base/text_file.h"
#include "text/jinja/expression_parser.h"

namespace octavo::jinja {
namespace {

class StatementParser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  // Reads up to the tag whose name is one of `ends`, and leaves that name unread; with none, to the end.
  Node block(std::initializer_list<TextView> ends) {
    const Nesting nesting(*this);
    Node node = make(Kind::block, {});
    while (peek().kind != Lexeme::Kind::end) {
      const Lexeme& lexeme = next();
      if (lexeme.kind == Lexeme::Kind::data) {
        adopt(node, make(Kind::output, {}, constant(lexeme.text)));
      } else if (lexeme.kind == Lexeme::Kind::output_begin) {
        adopt(node, make(Kind::output, {}, expression_list()));
        end_tag();
      } else if (std::ranges::any_of(ends, [&](TextView end) { return sees(end); })) {
        return node;
      } else {
        adopt(node, statement());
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

  // The rest of the current tag, and then a block.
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

  // Puts a block in the place of the innermost input of a chain of filters.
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
    adopt(node, body({U"endif", U"elif", U"else"}));
    const Text word = next().text;
    adopt(node, word == U"elif"   ? branch()
                : word == U"else" ? body_through(U"endif")
                                  : make(Kind::block, {}));
    return node;
  }

  Node target() {
    const Nesting nesting(*this);
    Node tuple = make(Kind::tuple, {});
    do {
      if (accept(U"(")) {
        adopt(tuple, target());
        expect(U")");
        continue;
      }
      Node variable = make(Kind::variable, expect_name());
      adopt(tuple,
            accept(U".") ? make(Kind::attribute, expect_name(), std::move(variable)) : std::move(variable));
    } while (accept(U","));
    return tuple.children.size() == 1 ? std::move(tuple.children[0]) : std::move(tuple);
  }

  Node loop() {
    Node node = make(Kind::loop, {}, target());
    expect(U"in");
    adopt(node, expression_list(false));
    adopt(node, accept(U"if") ? expression() : constant(true));
    adopt(node, body({U"endfor", U"else"}));
    adopt(node, next().text == U"else" ? body_through(U"endfor") : make(Kind::block, {}));
    return node;
  }

  Node assignment() {
    Node node = make(Kind::assign, {}, target());
    adopt(node, accept(U"=") ? expression_list()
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
      if (!sees(U")")) expect(U",");
    }
    adopt(node, body_through(U"endmacro"));
    for (Node& parameter : parameters) adopt(node, std::move(parameter));
    return node;
  }
};

}  // namespace

Node parse(TextView source, int& line) { return StatementParser(lex(source, line), line).block({}); }

}  // namespace octavo::jinja
