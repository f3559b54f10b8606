#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "formats/json.h"
#include "sampling/automata/automaton.h"

namespace octavo::sampling::schema {

using Json = formats::OrderedJson;
using Node = const Json*;  // A schema within the document: an object, true or false.

// A set of JSON's types. A number is an integer or a fraction.
using Types = unsigned;
inline constexpr Types kNull = 1, kBoolean = 2, kInteger = 4, kFraction = 8, kString = 16, kArray = 32,
                       kObject = 64, kNumber = kInteger | kFraction, kAnyType = 127;

Types type_of(const Json& value);
Types types_named(const Json& names);  // Of the keyword "type": one name, or a list. Zero if one is unknown.
Types types_constrained_by(const std::string& keyword);  // Zero for a keyword that is not about one type.

// The value of a keyword, or null.
Node find(Node schema, const char* keyword);

// A JSON schema whose keywords are all well formed and supported. Every error names its JSON pointer.
class Document {
 public:
  // `root` must outlive the document. Definitions that nothing refers to are not checked.
  explicit Document(const Json& root);

  Node root() const { return root_; }
  Node resolve(const std::string& reference) const;
  const Automaton& pattern(const std::string& text, Node place);

  // Whether some part has constraints beside $ref, enum or the like, or one of the rarer keywords.
  bool combines_constraints() const { return combines_constraints_; }

  // Counts work, and refuses the schema once there has been too much.
  void spend(std::size_t work);
  [[noreturn]] void refuse(Node place, std::string_view what, std::string_view remedy = "leave it out") const;

 private:
  void check(Node schema);
  void check_keyword(Node schema, const std::string& keyword, const Json& value);
  void visit(const Json& schema, const std::string& pointer);

  Node root_;
  std::map<Node, std::string> pointers_;
  std::vector<Node> unchecked_;
  std::map<std::string, Automaton> patterns_;
  std::size_t work_ = 0;
  bool combines_constraints_ = false;
};

}  // namespace octavo::sampling::schema
