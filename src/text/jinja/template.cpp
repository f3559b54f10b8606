#include "text/jinja/template.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/text_file.h"
#include "text/jinja/builtins.h"
#include "text/jinja/globals.h"
#include "text/jinja/printing.h"

namespace octavo::jinja {
namespace {

constexpr int kMaxRenderDepth = 1000;
constexpr std::int64_t kMaxRenderCost = 50'000'000;  // The number of nodes that one rendering may visit.
constexpr std::int64_t kIterationCost = 20;  // A loop iteration takes about as long as this many nodes.

struct Scope {
  std::shared_ptr<Scope> outer;
  Entries variables;
};

class Interpreter {
 public:
  Text render(const Node& root, const Entries& variables) {
    scope_ = std::make_shared<Scope>(Scope{nullptr, make_globals(namespaces_)});
    return capture(root, scope_, variables);
  }

  int line() const { return line_; }

 private:
  using Kind = Node::Kind;
  enum class Flow { normal, continue_loop, break_loop };

  // Runs `work` for one node, within the limits on depth and total work. A Fault ends the whole rendering, so
  // `depth_` need not be restored then.
  template <class Work>
  auto visit(const Node& node, const Work& work) {
    line_ = node.line;
    if (++depth_ > kMaxRenderDepth) fault("it recurses more than {} levels deep", kMaxRenderDepth);
    if (++cost_ > kMaxRenderCost) fault("it takes more than {} steps", kMaxRenderCost);
    auto result = work();
    --depth_;
    return result;
  }

  template <class Work>
  auto in_scope(const std::shared_ptr<Scope>& outer, Entries variables, const Work& work) {
    auto saved = std::exchange(scope_, std::make_shared<Scope>(Scope{outer, std::move(variables)}));
    auto result = work();
    scope_ = std::move(saved);
    return result;
  }

  Text capture(const Node& block, const std::shared_ptr<Scope>& outer, Entries variables) {
    Text out;
    in_scope(outer, std::move(variables), [&] { return execute(block, out); });
    return out;
  }

  Flow execute(const Node& node, Text& out) {
    return visit(node, [&] {
      const std::vector<Node>& parts = node.children;
      switch (node.kind) {
        case Kind::output:
          append(out, to_string(evaluate(parts[0])));
          return Flow::normal;
        case Kind::branch:
          return execute(parts[evaluate(parts[0]).truthy() ? 1 : 2], out);
        case Kind::loop:
          return run_loop(node, out);
        case Kind::assign:
          bind(parts[0], evaluate(parts[1]));
          return Flow::normal;
        case Kind::macro:
          define_macro(node);
          return Flow::normal;
        case Kind::jump:
          return node.name == U"break" ? Flow::break_loop : Flow::continue_loop;
        default:
          for (const Node& statement : parts) {
            if (const Flow flow = execute(statement, out); flow != Flow::normal) return flow;
          }
          return Flow::normal;
      }
    });
  }

  void bind(const Node& target, const Value& value) {
    if (target.kind == Kind::variable) return assign(scope_->variables, target.name, value);
    if (target.kind == Kind::attribute)
      return assign(evaluate(target.children[0]).space().entries, target.name, value);
    const Items items = value.iterate();
    if (items.size() != target.children.size()) {
      fault("{} values cannot be unpacked into {} names", items.size(), target.children.size());
    }
    for (std::size_t i = 0; i < items.size(); ++i) bind(target.children[i], items[i]);
  }

  Value loop_state(const Items& items, std::int64_t i) const {
    const std::int64_t count = std::ssize(items);
    const Function cycle = [i](const Arguments& choices) {
      return choices.get(i % std::max<std::size_t>(choices.positional.size(), 1));
    };
    const std::array<Value, 10> values{i + 1,
                                       i,
                                       i == 0,
                                       i + 1 == count,
                                       count,
                                       count - i,
                                       count - i - 1,
                                       i > 0 ? items[i - 1] : Value(),
                                       i + 1 < count ? items[i + 1] : Value(),
                                       Value(cycle, {})};
    Entries state;
    state.reserve(values.size());
    for (std::size_t k = 0; k < values.size(); ++k) state.emplace_back(loop_fields_[k], values[k]);
    return state;
  }

  Flow run_loop(const Node& node, Text& out) {
    const Node& target = node.children[0];
    Items items = evaluate(node.children[1]).iterate();
    std::erase_if(items, [&](const Value& item) {
      return in_scope(scope_, {}, [&] {
        bind(target, item);
        return !evaluate(node.children[2]).truthy();
      });
    });
    if (items.empty()) return in_scope(scope_, {}, [&] { return execute(node.children[4], out); });
    for (std::int64_t i = 0; i < std::ssize(items); ++i) {
      cost_ += kIterationCost;
      const Flow flow = in_scope(scope_, {{"loop", loop_state(items, i)}}, [&] {
        bind(target, items[i]);
        return execute(node.children[3], out);
      });
      if (flow == Flow::break_loop) break;
    }
    return Flow::normal;
  }

  // The scope owns the macro, so the macro refers to the scope weakly, to avoid a cycle.
  void define_macro(const Node& node) {
    const Function macro = [this, &node,
                            defining_scope = std::weak_ptr(scope_)](const Arguments& arguments) -> Value {
      const auto parameters = std::span(node.children).subspan(1);
      if (arguments.positional.size() > parameters.size())
        fault("macro {} gets too many arguments", to_utf8(node.name));
      if (defining_scope.expired()) fault("macro {} is called outside its block", to_utf8(node.name));
      return in_scope(defining_scope.lock(), {}, [&] {
        for (std::size_t i = 0; i < parameters.size(); ++i) {
          const Node& parameter = parameters[i];
          Value value = arguments.get(i, parameter.name);
          if (value.is(Value::Type::undefined) && i >= arguments.positional.size()) {
            value = evaluate(parameter.children[0]);
          }
          assign(scope_->variables, parameter.name, std::move(value));
        }
        return capture(node.children[0], scope_, {});
      });
    };
    assign(scope_->variables, node.name, Value(macro, {}));
  }

  Value look_up(const Text& name) const {
    for (const Scope* scope = scope_.get(); scope != nullptr; scope = scope->outer.get()) {
      for (const auto& [key, value] : scope->variables) {
        if (key.text() == name) return value;
      }
    }
    return Value::undefined(name);
  }

  Arguments evaluate_all(std::span<const Node> nodes) {
    Arguments all;
    for (const Node& node : nodes) {
      const bool wrapped = node.kind == Kind::keyword || node.kind == Kind::spread;
      Value value = evaluate(wrapped ? node.children[0] : node);
      if (!wrapped) {
        all.positional.push_back(std::move(value));
      } else if (node.kind == Kind::keyword) {
        all.named.emplace_back(node.name, std::move(value));
      } else if (node.name == U"*") {
        for (Value& item : value.iterate()) all.positional.push_back(std::move(item));
      } else {
        for (const auto& [key, item] : value.entries()) all.named.emplace_back(key.text(), item);
      }
    }
    return all;
  }

  Value evaluate(const Node& node) {
    return visit(node, [&]() -> Value {
      if (node.kind == Kind::constant) return node.value;
      if (node.kind == Kind::variable) return look_up(node.name);
      if (node.kind == Kind::captured) return capture(node.children[0], scope_, {});
      if (node.kind == Kind::list || node.kind == Kind::tuple || node.kind == Kind::dict)
        return collect(node);
      const Value first = evaluate(node.children[0]);
      if (node.kind == Kind::conditional) return evaluate(node.children[first.truthy() ? 1 : 2]);
      if (node.kind == Kind::binary && (node.name == U"and" || node.name == U"or")) {
        return first.truthy() == (node.name == U"or") ? first : evaluate(node.children[1]);
      }
      return apply(node, first, evaluate_all(std::span(node.children).subspan(1)));
    });
  }

  Value collect(const Node& node) {
    Items items = evaluate_all(node.children).positional;
    if (node.kind != Kind::dict)
      return {std::move(items), node.kind == Kind::list ? Value::Type::list : Value::Type::tuple};
    Entries entries;
    for (std::size_t i = 0; i < items.size(); i += 2) assign(entries, items[i], items[i + 1]);
    return entries;
  }

  static Value apply(const Node& node, const Value& first, const Arguments& rest) {
    switch (node.kind) {
      case Kind::attribute:
        return get_attribute(first, node.name);
      case Kind::subscript:
        return get_item(first, rest.get(0));
      case Kind::slice:
        return get_slice(first, rest.get(0), rest.get(1), rest.get(2));
      case Kind::call:
        return first.call(rest);
      case Kind::filter:
        return apply_filter(node.name, first, rest);
      case Kind::test:
        return apply_test(node.name, first, rest);
      case Kind::unary:
        return node.name == U"not" ? Value(!first.truthy())
                                   : apply_operator(node.name, std::int64_t{0}, first);
      default:
        return apply_operator(node.name, first, rest.get(0));
    }
  }

  const std::array<Value, 10> loop_fields_{"index",    "index0",    "first",    "last",     "length",
                                           "revindex", "revindex0", "previtem", "nextitem", "cycle"};
  std::deque<Namespace> namespaces_;
  std::shared_ptr<Scope> scope_;
  int line_ = 1;
  int depth_ = 0;
  std::int64_t cost_ = 0;
};

}  // namespace

Template::Template(std::string_view source, std::string name) : name_(std::move(name)) {
  int line = 1;
  try {
    root_ = parse(to_text(source), line);
  } catch (const Fault& fault) {
    fail(ErrorKind::bad_file, "{} cannot be read, at line {}: {}; give a sound one as chat_template_file",
         name_, line, fault.what());
  }
}

Text Template::render(const Entries& variables) const {
  Interpreter interpreter;
  try {
    return interpreter.render(root_, variables);
  } catch (const Refusal& refusal) {
    fail(ErrorKind::invalid_input, "{} refuses this chat: {}", name_, base::printable(refusal.what(), 400));
  } catch (const Fault& fault) {
    fail(ErrorKind::invalid_input, "{} fails on this chat, at line {}: {}", name_, interpreter.line(),
         fault.what());
  }
}

}  // namespace octavo::jinja
